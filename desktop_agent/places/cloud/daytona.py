"""Daytona."""

import base64
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import quote

from desktop_agent.places.cloud.base import START_SECONDS, Cloud, split_hosts_and_ranges
from desktop_agent.places.provider import OWNER_LABEL, Machine, Reach, Spec

if TYPE_CHECKING:
    from daytona import Daytona, v2

_IMAGE_EXPIRY_SECONDS = 3600  # storage is billed, so an unused imported image expires
_POLICY_TIMEOUT_SECONDS = 60


class DaytonaMachine(Machine):
    def __init__(self, cloud: DaytonaCompute, sandbox: v2.Sandbox) -> None:
        self.id = sandbox.id
        self.sandbox = sandbox
        self._cloud = cloud

    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        stderr = b""
        with self._cloud.translate_sandbox_errors():
            process = self.sandbox.process.start(argv=argv, user="root", execution_timeout=seconds)
            for event in process.stream_logs(encoding="base64"):
                if event.type == "log" and event.frame.channel == "stdout":
                    on_output(base64.b64decode(event.frame.data))
                elif event.type == "log" and event.frame.channel == "stderr":
                    stderr += base64.b64decode(event.frame.data)
            result = process.wait(timeout=seconds)
            if result.exit_code is None or result.reason == "timed_out":
                raise ConnectionError(f"the command ended as {result.reason}")
        return result.exit_code, stderr.decode(errors="replace")

    def put(self, path: str, data: bytes) -> None:
        with self._cloud.translate_sandbox_errors():
            self.sandbox.fs.write_bytes(path, data)

    def get(self, path: str) -> bytes:
        with self._cloud.translate_sandbox_errors():
            return self.sandbox.fs.read_bytes(path)

    def renew(self, seconds: int) -> None:
        with self._cloud.translate_sandbox_errors():
            self.sandbox.update_lifecycle_policy(timeout_seconds=seconds, on_timeout="delete")


class DaytonaCompute(Cloud[DaytonaMachine]):
    name = "daytona"
    label = "Daytona"
    site = "daytona.io"
    key_names = ("DAYTONA_API_KEY",)
    sdk = "daytona"

    @cached_property
    def _client(self) -> Daytona:
        from daytona import Daytona, DaytonaConfig
        from daytona.v2 import SandboxEventsConfig

        events = SandboxEventsConfig(enabled=False)  # avoids a persistent socket
        return Daytona(DaytonaConfig(api_key=self.keys["DAYTONA_API_KEY"], otel_enabled=False, events=events))

    def start(self, spec: Spec, reach: Reach) -> DaytonaMachine:
        from daytona.v2 import Resources

        image = None
        if spec.image:
            image = self._client.v2.images.pull(
                spec.image, idle_expiry_seconds=_IMAGE_EXPIRY_SECONDS, timeout=START_SECONDS
            )
        sandbox = self._client.v2.create(
            image.id if image else None,
            labels={OWNER_LABEL: spec.owner},
            user="root",
            # A Daytona core is two vCPUs.
            resources=Resources(cpu=spec.cpu / 2 if spec.cpu else None, memory_mib=spec.memory_mb),
            lifecycle_policy={"timeout_seconds": spec.lifetime, "on_timeout": "delete"},
            network_policy=_build_network_policy(reach),
            wait_seconds=0,
            create_timeout_seconds=START_SECONDS,  # otherwise it may queue for up to a day
        )
        return DaytonaMachine(self, sandbox)

    def has_started(self, machine: DaytonaMachine, timeout_seconds: int) -> bool:
        from daytona.v2 import RequestTimeoutError

        with suppress(RequestTimeoutError):
            machine.sandbox.wait(timeout=timeout_seconds)
        return machine.sandbox.state == "started"

    def restrict_network(self, machine: DaytonaMachine, reach: Reach) -> None:
        sandbox = machine.sandbox
        deadline = time.monotonic() + _POLICY_TIMEOUT_SECONDS
        state = sandbox.update_network_policy(
            network_policy=_build_network_policy(reach), if_match=sandbox.get_network_policy().etag
        )
        while state.applied_revision != state.desired_revision:
            if state.error or time.monotonic() > deadline:
                raise TimeoutError(state.error or "the policy was not applied in time")
            time.sleep(0.25)
            state = sandbox.get_network_policy()

    def owners(self) -> Mapping[str, str]:
        with self.translate_errors("list its sandboxes"):
            page = self._client.v2.list()
            sandboxes = list(page.items)
            while page.next_cursor:
                page = self._client.v2.list(cursor=page.next_cursor)
                sandboxes += page.items
        return {
            sandbox.id: sandbox.labels[OWNER_LABEL]
            for sandbox in sandboxes
            if sandbox.labels and OWNER_LABEL in sandbox.labels
        }

    def delete(self, machine_id: str) -> None:
        """Uses plain HTTP, as the SDK refuses requests during interpreter shutdown."""
        import httpx
        from daytona.v2 import DEFAULT_V2_API_URL

        api_url = (os.environ.get("DAYTONA_V2_API_URL") or DEFAULT_V2_API_URL).rstrip("/")
        headers = {"Authorization": f"Bearer {self.keys['DAYTONA_API_KEY']}"}
        with self.translate_errors("delete a sandbox"):
            response = httpx.delete(f"{api_url}/sandboxes/{quote(machine_id, safe='')}", headers=headers, timeout=30)
            if response.status_code != HTTPStatus.NOT_FOUND:
                response.raise_for_status()

    def is_about_key(self, error: Exception) -> bool:
        return getattr(getattr(error, "response", error), "status_code", None) == HTTPStatus.UNAUTHORIZED


def _build_network_policy(reach: Reach) -> v2.NetworkPolicyInput:
    names, ranges = split_hosts_and_ranges(reach)
    policy: v2.NetworkPolicyInput = {"block_all": reach != "unrestricted", "allow_cidrs": ranges}
    if names:  # without passthrough, Daytona terminates TLS with its own certificate
        policy |= {"allow_domains": names, "passthrough_domains": names}
    return policy
