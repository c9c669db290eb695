"""Each provider by itself, with its real SDK, against a fake that runs the commands."""

import contextlib
import dataclasses
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.places.cloud import base, flyio, lease
from desktop_agent.places.provider import ComputeError, Spec
from tests.places.cloud.accounts import PROVIDERS, fake_account, wait_until
from tests.places.cloud.machines import KEY

OPEN = Spec("owner-1", reach="unrestricted")
NETWORK_ENFORCING = [name for name in PROVIDERS if name != "flyio"]


def parametrize_providers(*names):
    return pytest.mark.parametrize("name", names)


def build_spec(**fields):
    return dataclasses.replace(OPEN, **fields)


@pytest.fixture(params=PROVIDERS)
def name(request):
    return request.param


@pytest.fixture
def account(name, monkeypatch):
    with fake_account(name, monkeypatch) as account:
        yield account


@pytest.fixture
def provider(name, account):
    with contextlib.closing(PROVIDERS[name]()) as provider:
        yield provider


def run_shell(machine, line, seconds=60):
    chunks = []
    status, stderr = machine.run(["sh", "-c", line], seconds, chunks.append)
    return status, b"".join(chunks).decode(), stderr


def test_run_passes_arguments_and_returns_status_and_streams(provider):
    machine = provider.create(OPEN)
    chunks = []
    unusual_arguments = ["", "a b", "'\"\\", "$(touch /tmp/x) `id` *", "-c", "line\nEOF\n", "Zoë 日本", "x" * 30000]
    assert machine.run(
        ["python3", "-c", "import sys; print(ascii(sys.argv[1:]))", *unusual_arguments], 60, chunks.append
    ) == (
        0,
        "",
    )
    assert b"".join(chunks).decode() == f"{unusual_arguments!a}\n"
    assert run_shell(machine, "echo out; echo err >&2; exit 3") == (3, "out\n", "err\n")
    assert run_shell(machine, "seq 100000")[1].split() == [str(number) for number in range(1, 100001)]
    status, stderr = machine.run(["no-such-program"], 60, chunks.append)
    assert status == 127 and "no-such-program" in stderr


def test_run_streams_output_and_allows_concurrent_command(provider):
    machine = provider.create(OPEN)
    chunks = []
    line = "echo early; until [ -e /tmp/go ]; do sleep 0.05; done; echo late"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, ["sh", "-c", line], 60, chunks.append)
        wait_until(lambda: chunks or running.done())
        assert chunks == [b"early\n"]
        run_shell(machine, "touch /tmp/go")
        assert running.result() == (0, "")
    assert b"".join(chunks) == b"early\nlate\n"


def test_file_round_trip_preserves_bytes(provider, account):
    machine = provider.create(OPEN)
    noise = random.Random(0).randbytes(1 << 20)
    for data in (noise + b"!", noise, b"\0\r\nEOF\n\xff--\r\n", b""):  # each replaces a longer one
        machine.put("/tmp/part", data)
        assert account.machines[machine.id].read("/tmp/part") == data == machine.get("/tmp/part")
    with pytest.raises(ComputeError):
        machine.get("/tmp/absent")


def test_machine_death_during_command_raises(provider, account):
    machine = provider.create(OPEN)
    with pytest.raises(ComputeError, match=f"{provider.label} has stopped"):
        machine.run(["sh", "-c", "echo up; sleep 60"], 60, lambda _: account.machines[machine.id].end())
    assert not account.running
    for use in (lambda: machine.renew(60), lambda: machine.put("/tmp/a", b"a"), lambda: run_shell(machine, "true")):
        with pytest.raises(ComputeError, match=f"{provider.label} has stopped"):
            use()
    provider.delete(machine.id)


def test_unresponsive_command_times_out(provider):
    with pytest.raises(ComputeError, match=provider.label):
        run_shell(provider.create(OPEN), "sleep 100", seconds=0.3)


def test_machine_expires_unless_renewed(provider, account):
    retained = provider.create(OPEN)
    shortened = provider.create(OPEN)
    provider.start(build_spec(lifetime=1), "unrestricted")
    retained.renew(600)
    with contextlib.suppress(ComputeError):  # it may end before it has answered
        shortened.renew(1)
    wait_until(lambda: len(account.running) == 1)
    assert run_shell(retained, "echo here")[1] == "here\n"


@parametrize_providers("daytona", "flyio")
def test_slow_start_completes_cancels_or_times_out(provider, account, monkeypatch):
    def stop(text):
        raise InterruptedError(text)

    monkeypatch.setattr(base, "_START_POLL_SECONDS", 0.5)
    account.is_slow = True
    with pytest.raises(InterruptedError, match="Waiting"):
        provider.create(build_spec(progress=stop))
    with monkeypatch.context() as patch, pytest.raises(ComputeError, match="had not started"):
        patch.setattr(base, "START_SECONDS", 0)
        provider.create(OPEN)
    machine = provider.create(build_spec(progress=lambda text: setattr(account, "is_slow", False)))
    assert len(account.machines) == 3 and [item.id for item in account.running] == [machine.id]


def test_owners_lists_labelled_machines_from_all_pages(provider, account):
    created = {provider.create(build_spec(owner=f"owner-{number}")).id: f"owner-{number}" for number in range(3)}
    foreign_machine = account.add({"team": "web"})
    assert provider.owners() == created
    for machine_id in created:
        provider.delete(machine_id)
    assert provider.owners() == {} and account.running == [foreign_machine]


@parametrize_providers(*NETWORK_ENFORCING)
def test_create_request_includes_network_policy(provider, account):
    hosts = ("api.example.org", "*.example.net", "203.0.113.7")
    expected = {"none": (), "unrestricted": "all", hosts: (*hosts[:2], "203.0.113.7/32")}
    assert {
        reach: account.machines[provider.create(build_spec(reach=reach)).id].reach for reach in expected
    } == expected


@parametrize_providers(*NETWORK_ENFORCING)
@pytest.mark.parametrize(("reach", "after"), [("none", ()), (("api.example.org",), ("api.example.org",))])
def test_network_is_open_for_provisioning_then_restricted(provider, account, reach, after):
    machine = provider.create(build_spec(reach=reach, provision=lambda machine: run_shell(machine, "echo install")))
    run_shell(machine, "echo work")
    assert [policy for _, policy in account.machines[machine.id].commands] == ["all", after]


@pytest.mark.parametrize("error", [ComputeError("pip failed"), KeyboardInterrupt()])
def test_failed_or_cancelled_provisioning_deletes_machine(provider, account, error):
    def provision(machine):
        raise error

    with pytest.raises(type(error)) as raised:
        provider.create(build_spec(provision=provision))
    assert raised.value is error and len(account.machines) == 1 and not account.running


@parametrize_providers("daytona")
def test_failed_network_restriction_deletes_machine(provider, account):
    account.policy_error = "the runner is too old"
    with pytest.raises(ComputeError, match=r"could not close the sandbox's network.*the runner is too old"):
        provider.create(build_spec(reach="none", provision=lambda machine: None))
    assert len(account.machines) == 1 and not account.running


def test_wrong_key_error_names_variable_without_value(name, account):
    kind = PROVIDERS[name]
    with contextlib.closing(kind(dict.fromkeys(kind.key_names, "not-the-right-key"))) as provider:
        for use in (provider.owners, lambda: provider.create(OPEN)):
            with pytest.raises(ComputeError, match=f"refused the key.*{kind.key_names[0]}") as raised:
                use()
            assert "not-the-right-key" not in str(raised.value)
    assert not account.machines


def test_api_error_includes_reason_without_key(provider, account):
    account.refusal = f"the account of {KEY} has no credit"
    with pytest.raises(ComputeError, match="the account of … has no credit") as raised:
        provider.create(OPEN)
    assert provider.site in str(raised.value)


def test_key_is_per_instance_and_absent_from_environment_and_machine(name, account, monkeypatch):
    keys = {variable: os.environ[variable] for variable in PROVIDERS[name].key_names}
    for variable in keys:
        monkeypatch.delenv(variable)
    with contextlib.closing(PROVIDERS[name](keys)) as provider:
        machine = provider.create(OPEN)
        machine.renew(60)
        inside = run_shell(machine, "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline")[1]
        assert "PATH=" in inside and KEY not in inside + str(account.machines[machine.id].asked) + str(os.environ)
        provider.delete(provider.owners().popitem()[0])
    assert not account.running


@parametrize_providers("novita", "flyio")
def test_unreachable_cloud_error_names_provider(provider, account):
    account.close()
    with pytest.raises(ComputeError, match=f"{provider.label} could not start a sandbox. Check the internet"):
        provider.create(OPEN)


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        ("flyio", {"reach": "none"}, "cannot turn off the network"),
        ("flyio", {"reach": ("example.org",)}, "list of hosts"),
        *[(name, {"image": "mine", "memory_mb": 4096}, "has its own size") for name in ("e2b", "novita")],
        *[(name, {"gpu": "T4"}, "GPU") for name in PROVIDERS if name != "modal"],
    ],
)
def test_unsupported_spec_is_rejected_without_request(provider, account, fields, reason):
    provider.check(OPEN)
    with pytest.raises(ValueError, match=reason):
        provider.check(build_spec(**fields))
    assert account.requests == 0


@pytest.mark.parametrize(
    ("name", "fields", "get_requested_resources"),
    [
        ("modal", {"cpu": 2, "memory_mb": 512, "gpu": "T4"}, {"cpu": 2, "memory": 512, "gpu": "T4"}),
        (
            "daytona",
            {"image": "node:22", "cpu": 2, "memory_mb": 512},
            {"image": "image-0", "cpu": 1, "memory_mib": 512},
        ),
        (
            "flyio",
            {"image": "node:22"},
            {"image": "node:22", "guest": {"cpu_kind": "shared", "cpus": 1, "memory_mb": 1024}},
        ),
    ],
)
def test_create_request_includes_image_and_size(provider, account, fields, get_requested_resources):
    provider.check(build_spec(**fields))
    request = account.machines[provider.create(build_spec(**fields)).id].asked
    assert {field: request.get(field) for field in get_requested_resources} == get_requested_resources


@parametrize_providers("e2b", "novita")
def test_template_is_built_once_per_size_and_rebuilt_after_failure(provider, account):
    def get_requested_resources(**fields):
        request = account.machines[provider.create(build_spec(**fields)).id].asked
        return request["fromImage"], request["cpuCount"], request["memoryMB"]

    account.build_error = "the registry is down"
    with pytest.raises(ComputeError, match="the registry is down"):
        get_requested_resources(image="node:22", cpu=1.5, memory_mb=512)
    account.build_error = None
    assert [get_requested_resources(image="node:22", cpu=1.5, memory_mb=512) for _ in range(2)] == [
        ("node:22", 2, 512)
    ] * 2
    assert get_requested_resources(cpu=4, memory_mb=4096) == (base.STOCK_IMAGE, 4, 4096) and len(account.builds) == 3


@parametrize_providers("e2b", "novita")
def test_untagged_image_name_selects_account_template(provider, account):
    assert account.machines[provider.create(build_spec(image="mine")).id].asked["templateID"] == "mine"
    with pytest.raises(ComputeError, match=r"no template called ubuntu.*ubuntu:latest"):
        provider.create(build_spec(image="ubuntu"))
    assert not account.builds


@parametrize_providers("e2b", "novita")
def test_public_traffic_is_disabled(provider, account):
    assert account.machines[provider.create(OPEN).id].asked["network"]["allowPublicTraffic"] is False


@parametrize_providers("modal", "flyio")
def test_renew_past_maximum_lifetime_raises(provider):
    with pytest.raises(ComputeError, match="maximum lifetime"):
        provider.create(OPEN).renew(lease.LONGEST_SECONDS + 1)


@parametrize_providers("flyio")
def test_fly_reuses_one_app_with_private_network(provider, account, monkeypatch):
    account.apps["desktop-agent-site"] = {"name": "desktop-agent-site", "org_slug": "personal"}

    def get_app_of_new_machine():
        with contextlib.closing(flyio.FlyCompute()) as second_place:
            return account.machines[second_place.create(OPEN).id].asked["app"]

    app = get_app_of_new_machine()
    assert get_app_of_new_machine() == app == account.apps[app]["network"] and len(account.apps) == 2
    monkeypatch.setenv("FLY_APP", "desktop-agent-site")
    assert get_app_of_new_machine() == "desktop-agent-site"


@parametrize_providers("flyio")
def test_fly_upload_with_stdin_not_forwarded_raises(provider, account):
    account.forwards_stdin = False
    with pytest.raises(ComputeError, match="did not pass the uploaded data"):
        provider.create(OPEN).put("/tmp/a", b"data")


@parametrize_providers("flyio")
def test_fly_rate_limit_is_retried_and_command_runs_once(provider, account):
    account.rate_limited_count = 2
    assert run_shell(provider.create(OPEN), "echo once >> /tmp/count; cat /tmp/count")[1] == "once\n"


@parametrize_providers("flyio")
@pytest.mark.parametrize("token", ["FlyV1 fm2_abc,fm2_def", "fm2_abc,fm2_def\n"])
def test_fly_token_is_accepted_in_flyctl_format(account, token):
    account.authorization = "FlyV1 fm2_abc,fm2_def"
    with contextlib.closing(flyio.FlyCompute({"FLY_API_TOKEN": token})) as provider:
        assert provider.owners() == {}


@given(st.floats(0.1, 8), st.integers(1, 16384))
def test_fly_guest_size_is_sufficient_and_valid(cpu, memory_mb):
    size = flyio._choose_guest_size(cpu, memory_mb)
    assert size["cpus"] in (1, 2, 4, 8) and size["cpus"] >= cpu and size["memory_mb"] >= memory_mb
    assert size["memory_mb"] % 256 == 0 and 256 <= size["memory_mb"] / size["cpus"] <= 2048


def test_sdk_is_not_imported_before_create():
    program = f"""
import sys
from desktop_agent.places.cloud import daytona, e2b, flyio, modal, novita
for kind in (daytona.DaytonaCompute, e2b.E2BCompute, flyio.FlyCompute, modal.ModalCompute, novita.NovitaCompute):
    kind(dict.fromkeys(kind.key_names, "{KEY}")).close()
print(sorted({{"daytona", "e2b", "httpx", "modal", "novita_sandbox"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
