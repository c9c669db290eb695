"""The base class of cloud providers: the start-up sequence and error translation."""

import ipaddress
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import ClassVar

from desktop_agent.core.errors import AgentError, ToolError
from desktop_agent.places.provider import ComputeError, Machine, Provider, Reach, Spec

STOCK_IMAGE = "python:3.14-slim"
START_SECONDS = 300
TRANSFER_SECONDS = 600  # per part, allowing for a slow connection
_START_POLL_SECONDS = 2  # interval between cancellation checks during start-up


class Cloud[M: Machine](Provider):
    site: ClassVar[str]
    can_list_hosts = True
    has_gpus: ClassVar[bool] = False

    def check(self, spec: Spec) -> None:
        super().check(spec)
        if spec.gpu and not self.has_gpus:
            raise ValueError(f"A GPU cannot be had at {self.label}. Use modal, or take gpu out of the resources.")

    def create(self, spec: Spec) -> M:
        with self.translate_errors("start a sandbox"):
            machine = self.start(spec, "unrestricted" if spec.provision else spec.reach)
        try:
            self._wait_until_started(machine, spec)
            if spec.provision:
                spec.provision(machine)
                if spec.reach != "unrestricted":
                    with self.translate_errors("close the sandbox's network"):
                        self.restrict_network(machine, spec.reach)
        except BaseException:
            with suppress(ComputeError):  # its lifetime ends it; report the original error
                self.delete(machine.id)
            raise
        return machine

    def close(self) -> None:
        """Close `_client`, the cached property of those clouds that keep a connection."""
        if client := vars(self).pop("_client", None):
            with suppress(Exception):  # while the interpreter exits, an SDK may have shut down already
                client.close()

    @abstractmethod
    def start(self, spec: Spec, reach: Reach) -> M:
        """Request a machine, and return as soon as it has an id by which it can be deleted."""

    def has_started(self, machine: M, timeout_seconds: int) -> bool:
        """Whether `machine` accepts commands, after waiting at most `timeout_seconds`."""
        return True

    def restrict_network(self, machine: M, reach: Reach) -> None:
        """Return once the network policy `reach` is in force. Not called for providers that enforce none."""
        raise NotImplementedError

    @abstractmethod
    def is_about_key(self, error: Exception) -> bool: ...

    def translate_errors(self, action: str) -> AbstractContextManager[None]:
        return self._translate_errors(
            f"{self.label} could not {action}.", f"Check the internet connection, and your account at {self.site}."
        )

    def translate_sandbox_errors(self) -> AbstractContextManager[None]:
        return self._translate_errors(
            f"The sandbox at {self.label} has stopped, expired or cannot be reached.", "Try again for a fresh one."
        )

    def _wait_until_started(self, machine: M, spec: Spec) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            with self.translate_errors("start a sandbox"):
                if self.has_started(machine, _START_POLL_SECONDS):
                    return
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it had not started after {START_SECONDS} seconds")
            spec.progress(f"Waiting for the sandbox at {self.label}")

    @contextmanager
    def _translate_errors(self, problem: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except AgentError, ToolError:  # already translated, or a cancellation
            raise
        except Exception as error:  # SDK errors share no base class, and transport errors pass through
            if self.is_about_key(error):
                problem = f"{self.label} refused the key ({' and '.join(self.key_names)})."
                remedy = f"Make a new one at {self.site}, and set it or add it under Preferences."
            detail = str(error) or type(error).__name__
            for key in self.keys.values():
                detail = detail.replace(key.strip(), "…")
            # The cause is dropped because a traceback in the log could quote the key.
            raise ComputeError(f"{problem} {remedy} ({detail[:300]})") from None


def split_hosts_and_ranges(reach: Reach) -> tuple[list[str], list[str]]:
    """Split the allowed hosts into host names and CIDR ranges. Both are empty for "none"."""
    names = []
    ranges = []
    for host in reach if isinstance(reach, tuple) else ():
        try:
            ranges.append(str(ipaddress.ip_network(host)))
        except ValueError:
            names.append(host)
    return names, ranges
