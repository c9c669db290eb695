"""The places for the preferences: list them, get their status, and test one."""

import asyncio
import contextlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from desktop_agent.config import keystore, network
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import AgentError, ToolError
from desktop_agent.core.events import Event, StatusEvent
from desktop_agent.execution import registry
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.environment import Environment
from desktop_agent.execution.session import ExecutionSession, open_empty_draft
from desktop_agent.places.provider import ComputeError, Provider

State = Literal["ready", "untried", "no_sandbox", "needs_key", "needs_extra", "offline", "broken"]


@dataclass(frozen=True)
class PlaceInfo:
    name: str
    label: str
    key_names: tuple[str, ...] = ()
    in_cloud: bool = False


@dataclass(frozen=True)
class PlaceStatus:
    state: State
    text: str = ""  # the sandbox's name, or the cause and its remedy

    @property
    def ready(self) -> bool:
        return self.state in ("ready", "untried")


def list_places() -> list[PlaceInfo]:
    """Blocking."""
    places = []
    for name in registry.tool_place_names():
        provider = None
        with contextlib.suppress(ValueError):  # a broken plug-in; its status reports the error
            provider = registry.get_provider_class(name)
        if provider:  # Docker's `is_remote` is known only per instance, so it is listed as local
            places.append(PlaceInfo(name, provider.label, provider.key_names, provider.is_remote is True))
        else:
            places.append(PlaceInfo(name, name, in_cloud=name not in ("local", "host")))
    return places


def get_place_status(name: str) -> PlaceStatus:
    """Get a place's status without starting a machine or contacting another computer. Blocking."""
    try:
        if provider_class := registry.get_provider_class(name):
            if provider_class.sdk and not importlib.util.find_spec(provider_class.sdk):
                return PlaceStatus("needs_extra", f'pip install "desktop-agent[{name}]"')
            if missing := [key for key in provider_class.key_names if not keystore.find_key(key)]:
                return PlaceStatus("needs_key", " and ".join(missing))
        place = registry.make_place(name)
        if not isinstance(place, ComputeToolPlace):
            return PlaceStatus("untried")
        if not isinstance(place.compute, Provider):
            with open_empty_draft() as draft:
                isolation = place.backend.terms(draft.path_policy, Environment())
            return (
                PlaceStatus("ready", isolation.sandbox)
                if isolation.sandbox
                else PlaceStatus("no_sandbox", isolation.notice)
            )
        if place.compute.is_remote:
            return PlaceStatus("offline" if network.is_offline() else "untried")
        with place:
            place.compute.owners()
        return PlaceStatus("ready")
    except (ValueError, AgentError) as error:
        return PlaceStatus("broken", str(error))


async def verify_place(name: str, progress: Callable[[str], None] = lambda text: None) -> None:
    """Run Python on the place in an empty directory, and fetch the file that it writes. Failure is a `ComputeError`."""

    def emit(event: Event) -> None:
        if isinstance(event, StatusEvent) and event.kind == "waiting":
            progress(event.content)

    try:
        place = await asyncio.to_thread(registry.make_place, name)
    except ValueError as error:
        raise ComputeError(str(error)) from error
    if not isinstance(place, ComputeToolPlace):
        raise ComputeError(f"{name} runs tools in a way of its own, so only a task can try it.")
    with open_empty_draft() as draft:
        session = ExecutionSession(place, draft, emit=emit)
        try:
            await session.prepare()
            outcome = await session.run_code("open('trial.txt', 'w').write('ok')")
            if not draft.get_node("trial.txt"):
                raise ComputeError(f"The trial did not work. {outcome.describe_failure()}")
        except ToolError as error:
            raise ComputeError(str(error)) from error
        finally:
            await await_shielded(asyncio.to_thread(lambda: [closable.close() for closable in (session, place)]))
