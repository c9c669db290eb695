"""The contract of every place, through the public API. A cloud whose key is set is also tested live."""

import asyncio
import random
import subprocess
import sys
import uuid

import psutil
import pytest

import desktop_agent as da
from desktop_agent import config
from tests.places.cloud.accounts import wait_until
from tests.places.cloud.sites import ALL_PLACES, CLOUDS, FAKE_CLOUDS, MACHINES, open_harness
from tests.support.trees import ScriptedApprover, move, python, read_texts, shell, take_snapshot, write, write_files


def on_places(*places):
    return pytest.mark.parametrize("site", places, indirect=True)


@pytest.fixture
def site(request, monkeypatch):
    with open_harness(request.param, monkeypatch) as site:
        yield site


@pytest.fixture
def make_agent(site, create_agent):
    """An agent whose tools run at the site."""
    return lambda **keywords: create_agent(**site.keywords | keywords)


def run_task(agent, *steps, on_first_output=None):
    """The events of one task. `on_first_output` is called as soon as a command prints something."""
    agent.model.replies[:] = [*steps, "ok"]
    events = []
    for event in agent.stream("go"):
        events.append(event)
        if on_first_output and getattr(event, "kind", "") == "output":
            on_first_output()
            on_first_output = None
    return events


def get_results(events):
    assert isinstance(events[-1], da.FinalAnswerEvent), events[-1]
    return [event for event in events if isinstance(event, da.ToolResultEvent)]


def get_result_texts(agent, *steps):
    return [result.content for result in get_results(run_task(agent, *steps))]


@on_places(*ALL_PLACES)
def test_preview_approval_and_undo_work_on_every_place(make_agent, directory):
    write_files(directory, {"edit.txt": "old\n", "gone.txt": "gone", "move.txt": "moved", "stay.txt": "stay"})
    before = take_snapshot(directory)
    previews = []
    answer = False

    def confirm(request):
        if request.act:
            return True
        assert take_snapshot(directory) == before
        changes = {(change.kind, change.source, change.path) for change in request.changes}
        previews.append((changes, [request.diff(change) for change in request.changes if change.kind == "edit"]))
        return answer

    chat_agent = make_agent(confirm=confirm)
    work = "echo new >> edit.txt; rm gone.txt; mkdir sub; mv move.txt sub/; echo made > made.txt"
    assert run_task(chat_agent, shell(work))[-1].reason == "refused" and take_snapshot(directory) == before
    answer = True
    get_result_texts(
        chat_agent, shell(f"cat edit.txt gone.txt move.txt && {{ {work}; }}")
    )  # rejected changes are reverted remotely
    changes, (diff,) = previews[0]
    assert previews == [previews[0]] * 2 and "+new" in diff
    assert changes == {
        ("edit", None, "edit.txt"),
        ("delete", None, "gone.txt"),
        ("create", None, "sub"),
        ("move", "move.txt", "sub/move.txt"),
        ("create", None, "made.txt"),
    }
    assert read_texts(directory) == {
        "edit.txt": "old\nnew\n",
        "made.txt": "made\n",
        "stay.txt": "stay",
        "sub/move.txt": "moved",
    }
    chat_agent.undo()
    assert take_snapshot(directory) == before
    assert get_result_texts(chat_agent, shell("ls; cat edit.txt"))[0].split() == [
        "edit.txt",
        "gone.txt",
        "move.txt",
        "stay.txt",
        "old",
    ]


@on_places(*ALL_PLACES)
def test_round_trip_preserves_bytes_names_modes_and_links(make_agent, directory):
    rng = random.Random(6)
    names = ["-rf", "a b", 'it\'s "so"', "$(id)", "back\\slash", "Zoë 日本", ".hidden", "deep/er/still", "n" * 200]
    files = {name: rng.randbytes(rng.choice([0, 1, 999])) for name in names}
    files |= {"large": rng.randbytes(600_000), "run": b"#!/bin/sh\necho ran"}
    write_files(directory / "in", files)
    (directory / "in/run").chmod(0o755)
    (directory / "in/link").symlink_to("a b")
    (directory / "in/empty").mkdir()
    unusual_names = b"\0\xff\r\nEOF\n'\n\\"
    _, command_result, unusual = get_result_texts(
        make_agent(), write("in/w", unusual_names), shell("cp -a in out && in/run"), shell(r"printf 'a\0\377z'")
    )
    assert take_snapshot(directory / "out", times=False) == take_snapshot(directory / "in", times=False)
    assert {name: (directory / "out" / name).read_bytes() for name in [*files, "w"]} == files | {"w": unusual_names}
    assert command_result.startswith("ran") and (unusual[0], unusual[-1]) == ("a", "z")


@on_places(*ALL_PLACES)
def test_commands_code_and_file_tools_share_draft(make_agent, directory):
    write_files(directory, {"old.txt": "a"})
    chat_agent = make_agent(env={"GREETING": "it's $HOME"})
    steps = [move("old.txt", "sub/"), write("b.txt", "b"), shell("cat sub/old.txt b.txt > c.txt")]
    steps += [
        python(f"open('d.txt', 'w').write(open('{directory}/c.txt').read() * 2)"),
        da.call("read_file", path="d.txt"),
    ]
    *_, count, read, failed = get_results(run_task(chat_agent, *steps, shell('echo "$GREETING"; echo bad >&2; exit 7')))
    assert (count.content.split()[0], read.content) == ("4", "abab")
    assert not failed.ok and all(part in failed.content for part in ("it's $HOME", "bad", "7"))
    (directory / "b.txt").write_text("the person's")
    assert get_result_texts(chat_agent, shell("cat d.txt b.txt")) == ["ababthe person's"]


@on_places(*ALL_PLACES)
def test_keys_and_private_files_are_absent(site, make_agent, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-1")
    home = tmp_path / "user"
    write_files(home, {".ssh/id": "secret-2", ".aws/credentials": "secret-3", "open.txt": "secret-4"})
    write_files(tmp_path, {"outside.txt": "secret-5"})
    (home / "way-out").symlink_to(tmp_path / "outside.txt")
    search_command = (
        f"grep -Rh secret- .; cat {tmp_path}/outside.txt; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sort -u"
    )
    (seen,) = get_result_texts(make_agent(workspace=home), shell(search_command))
    assert "PATH=" in seen and seen.count("secret-") == seen.count("secret-4") == 1
    assert not any(key in seen for key in (site.kind().keys.values() if site.kind else ()))


@on_places(*ALL_PLACES)
def test_timeout_or_stop_kills_process_tree_and_discards_changes(site, make_agent, directory):
    mark = f"300.{uuid.uuid4().int % 10**9}"
    work = f"touch half; setsid sleep {mark} & (sleep {mark} &); echo up; sleep {mark}"
    survivors = shell(f"ls; cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -c 'slee[p] {mark}'; true")
    chat_agent = make_agent()
    timeout_result, left = get_result_texts(chat_agent, shell(work, timeout=0.5), survivors)
    assert "still running after 0.5 seconds" in timeout_result and left == "0"
    assert run_task(chat_agent, shell(work), on_first_output=chat_agent.stop)[-1].reason == "user"
    wait_until(lambda: not any(mark in (matches.info["cmdline"] or ()) for matches in psutil.process_iter(["cmdline"])))
    assert get_result_texts(chat_agent, survivors) == ["0"] and read_texts(directory) == {}


@on_places(*MACHINES)
def test_chat_reuses_machine_syncs_changes_and_deletes_it_on_close(site, make_agent, directory):
    write_files(directory, {f"notes/{number}.txt": f"note {number}" for number in range(200)})
    chat_agent = make_agent()
    assert site.name in chat_agent.where_does_it_run().lower().replace(".", "") and not site.machine_ids

    def measure_transfer(line):
        traffic = chat_agent.tool_place.traffic
        sent = traffic.files_sent
        received = traffic.files_received
        (printed,) = get_result_texts(chat_agent, shell(line))
        return printed, traffic.files_sent - sent, traffic.files_received - received

    assert measure_transfer("echo kept > /tmp/state; ls notes | wc -l") == ("200", 200, 0)
    (directory / "notes/7.txt").write_text("note X")
    assert measure_transfer("cat notes/7.txt") == ("note X", 1, 0)
    assert measure_transfer("echo more >> notes/8.txt; mv notes/9.txt notes/nine.txt")[1:] == (0, 1)
    assert measure_transfer("cat /tmp/state notes/nine.txt") == ("kept\nnote 9", 0, 0)
    assert len(site.machine_ids) == len(site.running()) == 1
    chat_agent.close()
    wait_until(lambda: not site.running())


@on_places(*MACHINES)
def test_dead_or_expired_machine_is_reported_and_replaced(site, make_agent, directory):
    write_files(directory, {"a.txt": "a"})
    chat_agent = make_agent()
    steps = [shell("echo b > b.txt"), shell("rm a.txt; echo up; sleep 100"), shell("cat a.txt b.txt")]
    _, died, next_result = get_results(run_task(chat_agent, *steps, on_first_output=site.delete_machines))
    assert not died.ok and site.kind.label in died.content and "died or expired" in died.content
    assert next_result.content == "ab" and read_texts(directory) == {"a.txt": "a", "b.txt": "b\n"}
    site.delete_machines()  # between two tasks, as when a chat is left open
    wait_until(lambda: not site.running())
    (later,) = get_result_texts(chat_agent, shell("cat a.txt b.txt"))
    assert later.startswith("ab") and "expired" in later and len(site.machine_ids) == 3


@on_places(*(place for place in MACHINES if place != "modal"))  # its fake exists only in this process
def test_exit_deletes_machine_and_next_start_deletes_only_orphans(site, make_agent, directory):
    program = f"""
import atexit, os, sys
import desktop_agent as da
from {site.kind.__module__} import {site.kind.__name__} as Kind

def create(provider, spec, create=Kind.create):
    print((machine := create(provider, spec)).id, flush=True)
    atexit.register(setattr, Kind, "delete", None)  # as Modal's SDK, once loaded, shuts itself down
    return machine

Kind.create = create
model = da.ScriptedModel(da.call("execute_command", command="true"), "ok")
agent = da.Agent(model=model, workspace={str(directory)!r}, confirm=False, **{site.keywords})
agent.run("go")
if sys.argv[1] == "crash":
    os._exit(0)
"""

    def run(terminal_event):
        done = subprocess.run([sys.executable, "-c", program, terminal_event], capture_output=True, text=True)
        site.machine_ids += done.stdout.split()
        assert (done.returncode, done.stderr) == (0, "")

    get_result_texts(make_agent(), shell("true"))
    run("crash")
    live_machine, orphan = site.machine_ids
    assert set(site.running()) == {live_machine, orphan}
    run("exit")
    assert len(site.machine_ids) == 3
    wait_until(lambda: site.running() == [live_machine])


@on_places(*MACHINES)
def test_stop_during_setup_deletes_machine(site, make_agent, directory):
    write_files(directory, {".desktop-agent/environment.yaml": "setup: sleep 100"})
    chat_agent = make_agent()
    chat_agent.model.replies[:] = [shell("touch ran"), "ok"]
    for event in chat_agent.stream("go"):
        if isinstance(event, da.StatusEvent) and "sleep 100" in event.content:
            chat_agent.stop()
    assert event.reason == "user" and not (directory / "ran").exists()
    wait_until(lambda: not site.running())


@on_places(*MACHINES)
async def test_team_shares_machine_and_templates_inside_event_loop(site, create_agent):
    @da.tool
    def keep(text: str) -> str:
        """Keep a text."""
        raise AssertionError("it ran on this computer")

    text = 'it\'s $(id) `id`; "so"'
    image = site.keywords.get("image")
    place = da.ComputeToolPlace(site.kind(), {"keep": "printf %s {{text}} > /tmp/kept"})
    first = create_agent(da.call("keep", text=text), "ok", tools=[keep], image=image)
    second = create_agent(shell("cat /tmp/kept"), "ok", image=image)
    with place:
        await da.Team(
            [first, second], [da.Task("a", agent=first), da.Task("b", agent=second)], tools_run_on=place
        ).arun()
        assert second.model.last_result == text and len(site.machine_ids) == 1
    await asyncio.to_thread(wait_until, lambda: not site.running())


@on_places(*MACHINES)
def test_command_after_tmp_is_emptied_succeeds(make_agent, directory):
    write_files(directory, {"a.txt": "a"})
    *_, after = get_result_texts(make_agent(), shell("rm -rf /tmp/*"), shell("cat a.txt"))
    assert after.startswith("a") and read_texts(directory) == {"a.txt": "a"}


@on_places(*FAKE_CLOUDS)
def test_machine_of_other_computer_is_not_deleted(site, make_agent, home, monkeypatch):
    get_result_texts(make_agent(), shell("true"))
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(other_data_directory := home.with_name("elsewhere")))
    write_files(other_data_directory, {f"machines/{site.name}/0123.owner": ""})
    site.account.add({"desktop-agent-owner": "0123"})
    with make_agent() as second:
        get_result_texts(second, shell("true"))
    assert [machine.id for machine in site.account.running] == site.machine_ids[:1]


@on_places(*CLOUDS)
def test_upload_prompt_names_directory_and_size(site, make_agent, directory):
    write_files(directory, {"a.txt": "a" * 2000, "b.txt": "b"})
    refusing = ScriptedApprover(False)
    run_task(make_agent(confirm=refusing), shell("ls"))
    question = f"{refusing.requests[0].act} {refusing.requests[0].commands}"
    assert all(part in question for part in (site.kind.label, str(directory), "2 files")) and not site.machine_ids
    approver = ScriptedApprover(True)
    chat_agent = make_agent(confirm=approver)
    assert get_result_texts(chat_agent, shell("cat b.txt")) + get_result_texts(chat_agent, shell("cat b.txt")) == [
        "b",
        "b",
    ]
    # Where the network cannot be closed, each command could reach out, and so asks as well.
    assert len(approver.requests) == (1 if site.kind.can_block_network else 3)


@on_places(*FAKE_CLOUDS)
def test_network_policy_is_enforced_or_rejected(site, make_agent):
    expected = {"web": (), "none": (), ("api.example.org",): ("api.example.org",), "unrestricted": "all"}
    if not site.kind.can_block_network:
        for network in ("none", ["api.example.org"]):
            with pytest.raises(ValueError, match=site.kind.label):
                make_agent(network=network)
        expected = {"web": "all"}
    for network, reach in expected.items():
        get_result_texts(make_agent(network=network), shell("true"))
        assert {policy for _, policy in site.account.machines[site.machine_ids[-1]].commands} == {reach}


@on_places(*FAKE_CLOUDS)
def test_setup_runs_once_with_network_before_upload(site, make_agent, directory):
    write_files(
        directory, {".desktop-agent/environment.yaml": "setup: ls -A /workspace >> /tmp/log; echo done >> /tmp/log"}
    )
    chat_agent = make_agent()
    assert get_result_texts(chat_agent, shell("cat /tmp/log"), shell("cat /tmp/log")) == ["done", "done"]
    first, *_, last = (policy for _, policy in site.account.machines[site.machine_ids[0]].commands)
    assert (first, last) == ("all", () if site.kind.can_block_network else "all")


def assert_nothing_runs(agent, directory, cause):
    agent.model.replies[:] = [write("early.txt"), shell("touch ran"), "ok"]
    with pytest.raises(da.ComputeError, match=cause):
        agent.run("go")
    assert read_texts(directory) == {}


@on_places(*CLOUDS)
def test_wrong_key_is_reported_without_local_fallback(site, make_agent, directory):
    invalid_provider = site.kind(dict.fromkeys(site.kind.key_names, "not-the-right-key"))
    assert_nothing_runs(
        make_agent(tools_run_on=invalid_provider), directory, f"refused the key .{site.kind.key_names[0]}"
    )


@on_places(*FAKE_CLOUDS)
def test_api_error_or_offline_is_reported_without_local_fallback(site, make_agent, directory):
    site.account.refusal = "no credit left"
    assert_nothing_runs(make_agent(), directory, "no credit left")
    site.account.refusal = None
    config.save_settings(offline=True)
    assert_nothing_runs(make_agent(), directory, "Offline is on")
    assert not site.account.machines


@on_places(*FAKE_CLOUDS)
def test_missing_key_or_sdk_is_rejected_at_construction(site, make_agent, monkeypatch):
    monkeypatch.delenv(key := site.kind.key_names[-1])
    with pytest.raises(ValueError, match=key):
        make_agent()
    if site.kind.sdk:
        monkeypatch.setitem(sys.modules, site.kind.sdk, None)
        with pytest.raises(ValueError, match=rf"desktop-agent\[{site.name}\]"):
            make_agent()
    assert site.name in da.tool_place_names()
