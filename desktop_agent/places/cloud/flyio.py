"""Fly.io, through its Machines API."""

import base64
import json
import math
import os
import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from desktop_agent.places.cloud import lease
from desktop_agent.places.cloud.base import STOCK_IMAGE, Cloud
from desktop_agent.places.provider import OWNER_LABEL, ComputeError, Reach, Spec

if TYPE_CHECKING:
    import httpx

_APP_NAME_PATTERN = re.compile("desktop-agent-[0-9a-f]{12}")
_CHUNK_BYTES = 512 << 10
_RETRY_DELAYS_SECONDS = (0.3, 0.7, 1, 2, 4, 8)  # after HTTP 429: the limit is one request per second per machine

# An exec request is short, cannot stream and carries only text, so the program runs detached and writes
# to files. Each poll returns the new output: on exit, after one second if there is output, or at the timeout.
_POLL_PROGRAM = """
import base64, json, pathlib, subprocess, sys, time
job, offset, timeout, *argv = sys.argv[1:]
out, err, end = (pathlib.Path(job + suffix) for suffix in (".out", ".err", ".end"))
if argv:
    out.touch(), end.touch()
    line = '"$@" >> "$0.out" 2> "$0.err"; echo $? > "$0.end"'
    detached_streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    subprocess.Popen(["sh", "-c", line, job, *argv], start_new_session=True, **detached_streams)
started = time.monotonic()
while not end.read_text() and time.monotonic() - started < (1 if out.stat().st_size > int(offset) else float(timeout)):
    time.sleep(0.02)
status = end.read_text()
new = base64.b64encode(out.read_bytes()[int(offset):]).decode()
print(json.dumps([status, new, err.read_bytes()[-65536:].decode(errors="replace") if status else ""]))
if status:
    out.unlink(), err.unlink(), end.unlink()
"""
_WRITE_PROGRAM = """
import base64, sys
with open(sys.argv[1], sys.argv[2]) as file:
    file.write(base64.b64decode(sys.stdin.read()))
    print(file.tell())
"""
_READ_PROGRAM = """
import base64, sys
with open(sys.argv[1], "rb") as file:
    file.seek(int(sys.argv[2]))
    print(base64.b64encode(file.read(int(sys.argv[3]))).decode())
"""


class _ApiError(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"{response.status_code}: {response.text.strip()}")
        self.status = response.status_code


class FlyMachine(lease.LeasedMachine):
    def __init__(self, cloud: FlyCompute, machine_id: str) -> None:
        super().__init__(machine_id)
        self._cloud = cloud

    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        job_path = f"/dev/shm/desktop-agent-{secrets.token_hex(8)}"
        offset = 0
        deadline = time.monotonic() + seconds
        with self._cloud.translate_sandbox_errors():
            while (remaining_seconds := deadline - time.monotonic()) > 0:
                status, encoded, stderr = json.loads(
                    self._run_python(_POLL_PROGRAM, job_path, str(offset), str(min(remaining_seconds, 20)), *argv)
                )
                if output := base64.b64decode(encoded):
                    on_output(output)
                if status:
                    return int(status), stderr
                argv = ()
                offset += len(output)
            raise TimeoutError(f"no answer in {seconds:g} seconds")

    def put(self, path: str, data: bytes) -> None:
        with self._cloud.translate_sandbox_errors():
            for start in range(0, len(data) or 1, _CHUNK_BYTES):
                chunk = data[start : start + _CHUNK_BYTES]
                size = self._run_python(
                    _WRITE_PROGRAM, path, "ab" if start else "wb", stdin=base64.b64encode(chunk).decode()
                )
                if chunk and int(size) == start:
                    raise ComputeError("Fly.io did not pass the uploaded data to the sandbox. Use another place.")
                if int(size) != start + len(chunk):
                    raise ConnectionError("part of a file was lost on the way")

    def get(self, path: str) -> bytes:
        data = bytearray()
        with self._cloud.translate_sandbox_errors():
            while True:
                data += (
                    chunk := base64.b64decode(self._run_python(_READ_PROGRAM, path, str(len(data)), str(_CHUNK_BYTES)))
                )
                if len(chunk) < _CHUNK_BYTES:
                    return bytes(data)

    def _run_python(self, program: str, *arguments: str, stdin: str = "") -> str:
        # Through a shell, so that a missing python3 is named in stderr.
        command = ["sh", "-c", 'exec python3 -IS -c "$@"', "sh", program, *arguments]
        body = {"command": command, "stdin": stdin, "timeout": 60}
        result = self._cloud.ask_machine("POST", self.id, "/exec", json=body)
        if result.get("exit_code") or result.get("exit_signal"):  # fields that are zero or empty are left out
            reason = result.get("stderr", "").strip().rpartition("\n")[2] or "it was killed"
            raise ComputeError(f"A step failed in the sandbox at Fly.io: {reason}")
        return str(result.get("stdout", ""))


class FlyCompute(Cloud[FlyMachine]):
    name = "flyio"
    label = "Fly.io"
    site = "fly.io"
    key_names = ("FLY_API_TOKEN",)
    can_block_network = can_list_hosts = False  # its network policies filter by port only

    def start(self, spec: Spec, reach: Reach) -> FlyMachine:
        config = {
            "image": spec.image or STOCK_IMAGE,
            "init": {"exec": lease.build_main_command(spec.lifetime)},
            "auto_destroy": True,
            "restart": {"policy": "no"},
            "guest": _choose_guest_size(spec.cpu or 1, spec.memory_mb or 1024),
            "metadata": {OWNER_LABEL: spec.owner},
        }
        return FlyMachine(self, self._request("POST", self._machines_path, json={"config": config})["id"])

    def has_started(self, machine: FlyMachine, timeout_seconds: int) -> bool:
        query = {"state": "started", "timeout": timeout_seconds}
        return self.ask_machine("GET", machine.id, "/wait", params=query, expected_status=408) is not None

    def owners(self) -> Mapping[str, str]:
        with self.translate_errors("list its machines"):
            machines = self._request("GET", self._machines_path)
        labels = {machine["id"]: (machine.get("config") or {}).get("metadata") or {} for machine in machines}
        return {name: metadata[OWNER_LABEL] for name, metadata in labels.items() if OWNER_LABEL in metadata}

    def delete(self, machine_id: str) -> None:
        with self.translate_errors("delete a machine"):
            self.ask_machine("DELETE", machine_id, params={"force": "true"}, expected_status=404)

    def is_about_key(self, error: Exception) -> bool:
        return isinstance(error, _ApiError) and error.status == HTTPStatus.UNAUTHORIZED

    def ask_machine(self, method: str, machine_id: str, action: str = "", **options: Any) -> Any:
        return self._request(method, f"{self._machines_path}/{quote(machine_id, safe='')}{action}", **options)

    @cached_property
    def _machines_path(self) -> str:
        return f"/apps/{quote(os.environ.get('FLY_APP') or self._get_or_create_app(), safe='')}/machines"

    def _get_or_create_app(self) -> str:
        """Return the app that holds the machines. Its private network isolates them from the user's other apps."""
        organization = os.environ.get("FLY_ORG") or "personal"
        names = [app["name"] for app in self._request("GET", "/apps", params={"org_slug": organization})["apps"] or ()]
        if existing_names := [name for name in names if _APP_NAME_PATTERN.fullmatch(name)]:
            return str(min(existing_names))
        name = f"desktop-agent-{secrets.token_hex(6)}"  # app names are globally unique
        self._request(
            "POST", "/apps", params={"wait": "true"}, json={"name": name, "org_slug": organization, "network": name}
        )
        return name

    def _request(self, method: str, path: str, expected_status: int | None = None, **options: Any) -> Any:
        """Return the response's JSON, or None if the response has `expected_status`."""
        response = self._client.request(method, path, **options)
        for delay_seconds in _RETRY_DELAYS_SECONDS:
            if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                time.sleep(delay_seconds)
                response = self._client.request(method, path, **options)
        if response.status_code == expected_status:
            return None
        if not response.is_success:
            raise _ApiError(response)
        return response.json() if response.content else {}

    @cached_property
    def _client(self) -> httpx.Client:
        import httpx

        token = self.keys["FLY_API_TOKEN"].strip().removeprefix("FlyV1 ")  # flyctl prints it with its scheme
        scheme = "FlyV1" if token.startswith(("fm1", "fm2_")) else "Bearer"
        return httpx.Client(
            base_url=f"{os.environ.get('FLY_API_HOSTNAME') or 'https://api.machines.dev'}/v1",
            headers={"Authorization": f"{scheme} {token}"},
            timeout=httpx.Timeout(90, connect=15),
        )


def _choose_guest_size(cpu: float, memory_mb: int) -> dict[str, Any]:
    """The smallest sufficient size: the core count is a power of two, with 256 MB to 2 GB per core."""
    cores = 1 << (math.ceil(max(cpu, memory_mb / 2048)) - 1).bit_length()
    return {"cpu_kind": "shared", "cpus": cores, "memory_mb": max(math.ceil(memory_mb / 256), cores) * 256}
