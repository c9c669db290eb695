"""The interface that a container engine or a cloud service implements.

Synchronisation, drafts, cancellation and clean-up are built on it. Every method blocks and is called from a worker
thread, never on an event loop. Every failure is a `ComputeError` that names its cause and remedy.
"""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from desktop_agent.config import keystore
from desktop_agent.core.errors import AgentError

Reach = Literal["none", "unrestricted"] | tuple[str, ...]  # network policy; a tuple lists the allowed hosts
OWNER_LABEL = "desktop-agent-owner"
PART_BYTES = 16 << 20


class ComputeError(AgentError):
    """A place is unavailable or has died, or a command template failed. Nothing is retried on this computer."""


class UnavailableError(ComputeError):
    """A place cannot start. The model cannot recover from this, so it ends the run."""


class Machine(ABC):
    """One running sandbox, with `sh` and `python3`. A provider that finds it gone raises `ComputeError`."""

    id: str
    proxy: str = ""  # path of the proxy's socket in the sandbox, if a proxy enforces the allowed hosts

    @abstractmethod
    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        """Run `argv`, as root if possible. Stream its stdout to `on_output`; return its exit status and stderr.

        The program enforces its own deadline and is cancelled through a file, so nothing is killed here; `seconds` only
        bounds the wait. `argv` is under 32 KB; the output is ASCII and under 1 MB.
        """

    @abstractmethod
    def put(self, path: str, data: bytes) -> None:
        """Write a file directly in /tmp, of `PART_BYTES` at most."""

    @abstractmethod
    def get(self, path: str) -> bytes:
        """Read a file directly in /tmp, of `PART_BYTES` at most."""

    @abstractmethod
    def renew(self, seconds: int) -> None:
        """Set the remaining lifetime to `seconds`. After a `ComputeError`, the machine is replaced."""


class HostProxy(Protocol):
    """An HTTP proxy that connects only to allowed hosts. It listens on the Unix socket `path` on this computer."""

    path: str

    def close(self) -> None: ...


@dataclass(frozen=True)
class Spec:
    """The requested machine. None leaves a field to the provider's default."""

    owner: str  # letters, digits and dashes, to be stored under `OWNER_LABEL`
    reach: Reach = "none"
    lifetime: int = 900  # seconds until it must terminate by itself, unless renewed
    image: str | None = None
    cpu: float | None = None
    memory_mb: int | None = None
    gpu: str | None = None
    # Per-command limits, for a provider whose machines have no fixed size.
    max_memory_mb: int | None = None
    max_processes: int | None = None
    # Installs packages. Call it on a machine with an open network; then close that, or start from a snapshot.
    provision: Callable[[Machine], None] | None = None
    recipe: str = ""  # a digest of what `provision` does, under which a snapshot can be kept
    progress: Callable[[str], None] = lambda text: None  # shows status text; raises after cancellation
    open_proxy: Callable[[tuple[str, ...]], HostProxy] | None = None  # starts a proxy for these allowed hosts


class Provider(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    key_names: ClassVar[tuple[str, ...]] = ()
    sdk: ClassVar[str] = ""  # the module that the package extra `name` installs
    can_block_network: bool = True
    can_list_hosts: bool = False
    caps_processes: ClassVar[bool] = False
    is_remote: bool = True  # whether uploaded files leave this computer

    def __init__(self, keys: Mapping[str, str] = {}) -> None:
        """Check that the SDK is installed and the keys are set, without importing the SDK or verifying the keys."""
        if self.sdk and not importlib.util.find_spec(self.sdk):
            raise ValueError(f'{self.label} needs an extra. Install it with: pip install "desktop-agent[{self.name}]"')
        self.keys = {name: keys.get(name) or keystore.find_key(name) or "" for name in self.key_names}
        if missing := [name for name, value in self.keys.items() if not value]:
            raise ValueError(
                f"{self.label} needs a key. Set {' and '.join(missing)}, or add it under Preferences, Commands."
            )

    def check(self, spec: Spec) -> None:
        """Raise `ValueError` for a `spec` that this provider cannot satisfy. It makes no request."""
        if isinstance(spec.reach, tuple) and not self.can_list_hosts:
            raise ValueError(
                f'{self.label} cannot keep commands to a list of hosts. Use another place or network="web".'
            )
        if spec.reach == "none" and not self.can_block_network:
            raise ValueError(f'{self.label} cannot turn off the network. Use another place or network="web".')

    @abstractmethod
    def create(self, spec: Spec) -> Machine:
        """Return a started machine. On any exception, including from `spec` callbacks, leave nothing running."""

    @abstractmethod
    def owners(self) -> Mapping[str, str]:
        """The `OWNER_LABEL` of each live machine that has one, by id. The caller decides which are orphans."""

    def close(self) -> None:  # noqa: B027
        """Release connections, after the last machine is gone. The provider may be used again."""

    @abstractmethod
    def delete(self, machine_id: str) -> None:
        """Delete a machine; a missing one is not an error. This may be called during interpreter shutdown."""
