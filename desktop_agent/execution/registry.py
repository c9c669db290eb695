"""Places, providers and runtimes by name: built in, registered, or offered by a plug-in's entry points."""

import pkgutil
from collections.abc import Callable
from typing import Any

from desktop_agent.execution.backend import Backend
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.tool_place import ManagedRuntime, ToolPlace
from desktop_agent.places.provider import Provider

Factory = Callable[[], Any]
LOCAL_TOOL_PLACE = "local"
_PROVIDERS = {
    LOCAL_TOOL_PLACE: "execution.local.compute:LocalCompute",
    "host": "execution.local.compute:host",
    "docker": "places.docker:DockerCompute",
    "e2b": "places.cloud.e2b:E2BCompute",
    "novita": "places.cloud.novita:NovitaCompute",
    "modal": "places.cloud.modal:ModalCompute",
    "daytona": "places.cloud.daytona:DaytonaCompute",
    "flyio": "places.cloud.flyio:FlyCompute",
}


class _LazyFactory:
    """A factory that is imported on first use."""

    def __init__(self, target: str) -> None:
        self.target = target

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.target)
        except (ImportError, AttributeError) as error:
            raise ValueError(f"{self.target} cannot be loaded ({error}). Install it again, or remove it.") from error

    def __call__(self) -> Any:
        return self.load()()


class _Registry:
    def __init__(self, group: str, built_in: dict[str, Factory]) -> None:
        self._group = f"desktop_agent.{group}"
        self._factories = built_in
        self._has_scanned_entry_points = False

    def all(self) -> dict[str, Factory]:
        """All factories by name. An entry point cannot replace an existing name."""
        if not self._has_scanned_entry_points:
            from importlib.metadata import entry_points

            for entry_point in entry_points(group=self._group):
                self._factories.setdefault(entry_point.name, _LazyFactory(f"{entry_point.module}:{entry_point.attr}"))
            self._has_scanned_entry_points = True
        return self._factories

    def get_registered(self, name: str) -> Factory | None:
        """Look up `name` without scanning entry points, which is slow."""
        return self._factories.get(name)


_providers = _Registry(
    "compute_providers",
    {name: _LazyFactory(f"desktop_agent.{target}") for name, target in _PROVIDERS.items()},
)
_places = _Registry("tool_places", {})
_runtimes = _Registry("runtimes", {})


def register_compute_provider(name: str, factory: Callable[[], Provider | Backend]) -> None:
    """Register a provider, and with it a place of the same name."""
    _validate_registration(name, factory)
    unregister_tool_place(name)
    _providers.all()[name] = factory


def register_tool_place(name: str, factory: Callable[[], ToolPlace]) -> None:
    _validate_registration(name, factory)
    unregister_tool_place(name)
    _places.all()[name] = factory


def register_managed_runtime(name: str, factory: Callable[[], ManagedRuntime]) -> None:
    _validate_registration(name, factory)
    _runtimes.all()[name] = factory


def unregister_tool_place(name: str) -> None:
    if name == LOCAL_TOOL_PLACE:
        raise ValueError(f"The place {name!r} cannot be removed or replaced.")
    _places.all().pop(name, None)
    _providers.all().pop(name, None)


unregister_compute_provider = unregister_tool_place


def unregister_managed_runtime(name: str) -> None:
    _runtimes.all().pop(name, None)


def list_compute_providers() -> list[str]:
    return sorted(_providers.all())


def tool_place_names() -> list[str]:
    return sorted({*_providers.all(), *_places.all()})


def get_provider_class(name: str) -> type[Provider] | None:
    """The provider's class, whose attributes can be read without keys; None for other factories."""
    factory = _providers.all().get(name)
    loaded = factory.load() if isinstance(factory, _LazyFactory) else factory
    return loaded if isinstance(loaded, type) and issubclass(loaded, Provider) else None


def make_place(target: object) -> ToolPlace:
    """Create a place from a name or a provider, or return a given place."""
    instance = target
    if isinstance(target, str):
        factory = _providers.get_registered(target) or _places.all().get(target) or _providers.all().get(target)
        if factory is None and target in _runtimes.all():
            raise ValueError(f"{target!r} is a runtime, which moves the whole agent. Give it as run_on.")
        if factory is None:
            raise ValueError(f"Unknown place {target!r}. The known ones are: {', '.join(tool_place_names())}.")
        instance = factory()
    if isinstance(instance, Provider | Backend):
        place = ComputeToolPlace(instance)
        place.place_name = target if isinstance(target, str) else place.place_name
        return place
    if isinstance(instance, ToolPlace):
        return instance
    remedy = (
        "Give a runtime as run_on." if isinstance(instance, ManagedRuntime) else "It needs place_name and run_tool."
    )
    raise ValueError(f"tools_run_on is a {type(instance).__name__}, which is not a place. {remedy}")


def make_local_place() -> ComputeToolPlace:
    from desktop_agent.execution.local.compute import LocalCompute

    return ComputeToolPlace(LocalCompute())


def make_runtime(target: object) -> ManagedRuntime:
    instance = target
    if isinstance(target, str):
        if factory := _runtimes.all().get(target):
            instance = factory()
        elif target in tool_place_names():
            raise ValueError(f"{target!r} is a place, which moves only the tools. Give it as tools_run_on.")
        else:
            known_names = ", ".join(sorted(_runtimes.all())) or "none (see register_managed_runtime)"
            raise ValueError(f"Unknown runtime {target!r}. The known ones are: {known_names}.")
    if isinstance(instance, ManagedRuntime):
        return instance
    is_place = isinstance(instance, ToolPlace | Provider | Backend)
    remedy = "Give a place as tools_run_on." if is_place else "It needs async execute(prompt)."
    raise ValueError(f"run_on is a {type(instance).__name__}, which is not a runtime. {remedy}")


def _validate_registration(name: str, factory: object) -> None:
    if not isinstance(name, str) or not name.strip() or not callable(factory):
        raise ValueError(f"name must be a non-empty string and factory must be callable, got {name!r} and {factory!r}.")
