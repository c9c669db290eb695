import io
import json
import shutil
import subprocess
import sys
import tarfile

import pytest

import desktop_agent as da
from desktop_agent import ComputeError, ResourceLimits, config
from tests.conftest import unavailable
from tests.support.packages import build_wheel, serve_pages
from tests.support.trees import ScriptedApprover, block, python, read_texts, shell, write_files

FILE = ".desktop-agent/environment.yaml"
FETCH = """
import urllib.request
def fetch(url):
    try:
        return urllib.request.urlopen(url, timeout=20).read().decode()
    except OSError as error:
        return str(error)
"""


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(build_wheel(tmp_path / "wheels").parent))


@pytest.mark.parametrize("place", ["local", "docker"])
@pytest.mark.parametrize(
    ("installer", "entry"),
    [
        *(("pip", entry) for entry in ("--upgrade", "--pre", "-r file", "-e dir", "a --pre", "a; rm", "a\n", "")),
        *(("pip", entry) for entry in ("a @ https://x/a.whl", "git+https://x", "./a", "a.whl", "a.zip[b]", "é")),
        *(("npm", entry) for entry in ("--global", "https://x/a.tgz", "user/repo", "a@file:..", "a@../b", "a.tgz")),
        ("apt", "-oDpkg::x"),
    ],
)
def test_invalid_package_entry_is_rejected_and_quoted(create_agent, place, installer, entry):
    with pytest.raises(ValueError, match="not a package") as raised:
        create_agent(tools_run_on=place, host_packages_ok=True, packages={installer: [entry]})
    assert repr(entry) in str(raised.value)


def test_valid_requirement_is_accepted(create_agent):
    packages = {"pip": ["pandas>=2", "a[b,c] >=1.0, !=1.2", "x==1.0+cpu"], "npm": ["lodash@^4", "@scope/name"]}
    assert (
        "Packages (npm): lodash@^4, @scope/name"
        in create_agent(tools_run_on="docker", packages=packages).where_does_it_run()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image: [", "not valid YAML on line 1"),
        (b"\xff\x00\x01", "not valid YAML"),
        ("- a", "top level must be a mapping"),
        ("pakages: {}", "pakages is not a known key"),
        ("packages: {pip: pandas}", "must be a list"),
        ("packages: {pip: [--pre]}", "'--pre', which is not a package"),
        ("packages: {gem: [a]}", "packages.gem is not a known key"),
        ("setup: {a: b}", "setup must be"),
        ("env: {'A B': c}", "env.A B is not a valid variable name"),
        ("resources: {memory_mb: -1}", "resources.memory_mb must be greater than 0"),
        ("image: --privileged", "name of an image"),
        ("env: !!python/object/apply:os.getcwd []", "not valid YAML"),
        pytest.param("#" * 200_000, "over 100 KB", id="huge"),
        pytest.param("[" * 1_500, "not valid YAML", id="deep"),
    ],
)
def test_malformed_file_error_names_file_and_cause(create_agent, directory, text, cause):
    write_files(directory, {FILE: text})
    with pytest.raises(ValueError, match=r"environment\.yaml cannot be used") as raised:
        create_agent()
    assert cause in str(raised.value)


def test_place_error_with_ask_with_is_deferred_to_first_command(create_agent, directory):
    write_files(directory, {FILE: "image: ["})
    for keywords, cause in (({}, "not valid YAML"), ({"tools_run_on": "e2b"}, "E2B_API_KEY")):
        chat_agent = create_agent("hello", shell("touch a"), ask_with=ScriptedApprover(True), **keywords)
        assert chat_agent.run("hi") == "hello" and cause in chat_agent.where_does_it_run()
        with pytest.raises(ComputeError, match=cause):
            chat_agent.run("go")
    assert list(read_texts(directory)) == [FILE]


def test_praisonai_file_grants_no_access_and_keywords_override_it(create_agent, directory):
    settings = {"image": "python:3.11", "env": {"A": 1, "B": "$HOME 'x'", "C": "file"}, "network": "unrestricted"}
    settings |= {"resources": {"cpu": 2, "memory_mb": 700, "gpu": None}, "mount_paths": ["/"], "host_packages_ok": True}
    write_files(directory, {".praisonai/environment.yaml": json.dumps(settings | {"backend": "e2b", "capture": True})})
    chat_agent = create_agent(shell('echo "$A $B $C"; ulimit -d'), "ok", env={"C": "keyword"})
    chat_agent.run("go")
    assert chat_agent.model.last_result == f"1 $HOME 'x' keyword\n{700 * 1024}"
    account = chat_agent.where_does_it_run()
    assert "no network" in account and "backend, capture, host_packages_ok, mount_paths, network" in account
    write_files(directory, {".praisonai/environment.yaml": "host_packages_ok: true\npackages: {pip: [tinypkg]}"})
    with pytest.raises(ValueError, match="host_packages_ok=True"):
        create_agent()


def test_file_variables_do_not_reach_sandbox_launcher(sandbox, results, directory, tmp_path):
    write_files(directory, {FILE: f"env: {{LD_DEBUG: libs, LD_DEBUG_OUTPUT: {tmp_path}/user/trace}}"})
    assert "libs" in results(shell("echo $LD_DEBUG"))[0] and not list((tmp_path / "user").iterdir())


def test_file_variables_on_host_require_approval(results, directory):
    write_files(directory, {FILE: "env: {A: b}"})
    assert "needs a yes" in results(shell("printenv A"), tools_run_on="host")[0]
    assert results(shell("printenv A"), tools_run_on="host", ask_with=ScriptedApprover(True)) == ["b"]


def test_local_setup_runs_once_after_approval_without_workspace(create_agent, results, directory):
    write_files(directory, {FILE: "setup: echo ran $(ls) >> ~/log", "private": ""})
    assert "needs a yes" in results(shell("cat ~/log"))[0]
    asker = ScriptedApprover(True)
    chat_agent = create_agent(shell("true"), "ok", shell("cat ~/log"), "ok", confirm=asker)
    chat_agent.run("go"), chat_agent.run("go")
    assert chat_agent.model.last_result == "ran" and [r.commands for r in asker.requests] == [
        ("echo ran $(ls) >> ~/log",)
    ]


def test_pip_packages_install_once_into_private_environment(create_agent, results, monkeypatch):
    keywords = {"packages": {"pip": ["tinypkg"]}}
    for place in ("local", "host"):
        with pytest.raises(ValueError, match="host_packages_ok"):
            create_agent(tools_run_on=place, **keywords)
    steps = python("import tinypkg, openpyxl; tinypkg.WORD"), shell("tinypkg")
    assert results(*steps, host_packages_ok=True, **keywords) == ["installed"] * 2
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", "landlock")
    asker = ScriptedApprover(True)
    assert results(*steps, ask_with=asker, **keywords) == ["installed"] * 2 and len(asker.requests) == 1
    assert "No module" in results(python("import tinypkg"))[0]
    assert subprocess.run([sys.executable, "-c", "import tinypkg"], capture_output=True).returncode


def test_npm_packages_install_into_private_environment(results, tmp_path):
    if not shutil.which("npm"):
        unavailable("install npm")
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in (("package.json", b'{"name":"tiny","version":"1.0.0"}'), ("index.js", b"exports.a = 7")):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    with serve_pages(pages := {"/tiny.tgz": buffer.getvalue()}) as registry:
        version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{registry.url}/tiny.tgz"}}
        pages["/tiny"] = json.dumps({"name": "tiny", "versions": {"1.0.0": version}}).encode()
        keywords = {"packages": {"npm": ["tiny"]}, "env": {"npm_config_registry": registry.url}}
        assert results(shell("cat $NODE_PATH/tiny/index.js"), host_packages_ok=True, **keywords) == ["exports.a = 7"]


def test_missing_package_is_offered_and_remembered(create_agent, results, directory):
    code = "open('log', 'a').write('x')\nimport tinypkg\nprint(tinypkg.WORD)"
    (refused,) = results(python("import tinypkg"), ask_with=ScriptedApprover(da.Decision.refuse("Use csv.")))
    assert "No module" in refused and "Use csv." in refused
    asker = ScriptedApprover(True)
    create_agent(block("import needless"), block(code), block(code), "ok", small=True, ask_with=asker).run("go")
    assert "package tinypkg" in asker.requests[0].act and read_texts(directory) == {"log": "x"}
    wrong, right = results(python("import absent_one"), python("import tinypkg; 1"), ask_with=asker)
    assert "could not be installed" in wrong and right == "1" and len(asker.requests) == 2
    config.save_settings(offline=True)
    assert "No module" in results(python("import another"), ask_with=asker)[0] and len(asker.requests) == 2


@pytest.mark.parametrize("place", ["local", "docker"])
def test_host_allowlist_is_enforced_by_proxy(request, results, place):
    keywords = request.getfixturevalue("in_docker") if place == "docker" else {}
    with serve_pages(pages := {"/a": b"page"}) as server:
        port = server.server_port
        pages["/away"] = (302, {"Location": f"http://localhost:{port}/secret"}, b"")
        code = f"""{FETCH}
import http.client, os, socket
print(fetch("{server.url}/a"), fetch("http://localhost:{port}/secret"), fetch("{server.url}/away"), sep="\\n")
tunnel = http.client.HTTPConnection(os.environ["HTTPS_PROXY"][7:])
tunnel.set_tunnel("127.0.0.1", {port})
tunnel.request("GET", "/a")
print(tunnel.getresponse().read().decode(), socket.socket().connect_ex(("127.0.0.1", {port})) != 0)
"""
        listed, other, redirected, rest = results(python(code), network=["127.0.0.1"], **keywords)[0].splitlines()
    assert (listed, rest) == ("page", "page True") and "/secret" not in server.requests
    assert "not among the allowed hosts" in other and "not among the allowed hosts" in redirected


def test_unrestricted_network_applies_unless_narrowed(sandbox, results, directory):
    with serve_pages({"/a": b"page"}) as server:
        step = python(f"{FETCH}\nfetch('{server.url}/a')")
        assert results(step, network="unrestricted") == ["page"]
        results(step, network="unrestricted", limits=ResourceLimits.minimal())
        config.save_settings(offline=True)
        results(step, network="unrestricted")
    assert server.requests == ["/a"]


def test_offline_blocks_commands_that_could_reach_network(results):
    config.save_settings(offline=True)
    assert "Offline is on" in results(shell("true"), tools_run_on="host")[0]


def test_networked_command_requires_approval_and_is_not_repeated(create_agent):
    with serve_pages({"/a": b"page"}) as server:
        step = block(f"{FETCH}\nfetch('{server.url}/a')\n1 / 0")
        asker = ScriptedApprover(False, True)
        create_agent(python(f"{FETCH}\nfetch('{server.url}/a')"), "ok", network="unrestricted", confirm=asker).run("go")
        assert "with access to the internet" in asker.requests[0].act and not server.requests
        chat_agent = create_agent(step, "It failed.", small=True, network="unrestricted", confirm=asker)
        events = list(chat_agent.stream("go"))
    (receipt,) = [event.receipt for event in events if isinstance(event, da.ChangesEvent)]
    assert server.requests == ["/a"] and receipt.outside[0].startswith("Ran with access to the internet")
    assert "access to the internet" in chat_agent.tools["execute_command"].signature


@pytest.mark.parametrize(
    ("keywords", "forced"),
    [
        ({"tools_run_on": "host", "network": "none"}, ""),
        ({"network": ["a.test"]}, "landlock"),
        ({"network": "none"}, "none"),
    ],
)
def test_unenforceable_network_policy_is_rejected(create_agent, monkeypatch, keywords, forced):
    monkeypatch.setenv("DESKTOP_AGENT_SANDBOX", forced)
    with pytest.raises(ValueError, match=r"cannot (turn off|keep commands)"):
        create_agent(**keywords)
    assert create_agent("hello", tools=["read_file"], **keywords).run("hi") == "hello"
