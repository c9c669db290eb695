"""The environment of commands: keywords override the workspace's `environment.yaml`, which is untrusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from desktop_agent.config import Config, get_data_directory, network
from desktop_agent.config.network import Network
from desktop_agent.core.hashing import compute_digest
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.places.provider import Reach

Packages = Mapping[str, tuple[str, ...]]  # by installer
ENVIRONMENT_FILES = (".desktop-agent/environment.yaml", ".praisonai/environment.yaml")
_MAX_FILE_BYTES = 100_000


@dataclass(frozen=True)
class Environment:
    limits: ResourceLimits = field(default_factory=ResourceLimits)
    network: Network = "web"
    isolated: bool = False  # commands get no network, whatever `network` says
    is_offline: bool = False
    image: str | None = None
    packages: Packages = field(default_factory=dict)
    approved_packages: tuple[str, ...] = ()  # pip packages that the user approved for this workspace
    host_packages_ok: bool = False
    keyword_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    file_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    setup: tuple[str, ...] = ()
    cpu: float | None = None
    memory_mb: int | None = None
    gpu: str | None = None
    file: str = ""
    packages_from_file: bool = False
    ignored: tuple[str, ...] = ()  # keys of the file

    @property
    def env(self) -> dict[str, str]:
        return {**self.file_env, **self.keyword_env}

    @property
    def network_policy(self) -> Reach:
        if self.isolated or self.is_offline:
            return "none"
        if isinstance(self.network, tuple):
            return self.network
        return "unrestricted" if self.network == "unrestricted" else "none"

    @property
    def is_restricted(self) -> bool:
        """Whether the user set a network restriction, which a place must enforce or reject."""
        return self.network not in ("web", "unrestricted")

    @property
    def all_packages(self) -> Packages:
        pip = tuple(dict.fromkeys([*self.packages.get("pip", ()), *self.approved_packages]))
        return {installer: names for installer, names in {**self.packages, "pip": pip}.items() if names}

    @property
    def provisioning_digest(self) -> str:
        """A digest of all that provisioning depends on, or "" if there is nothing to do."""
        packages = {installer: sorted(names) for installer, names in self.all_packages.items()}
        return compute_digest([packages, self.setup, self.setup and self.env]) if packages or self.setup else ""

    def format_install_commands(self) -> str:
        return "\n".join(f"{installer} install {' '.join(names)}" for installer, names in self.packages.items())


def build_from_keywords(config: Config) -> Environment:
    limits = config.limits or ResourceLimits()
    environment = Environment(
        limits,
        network.parse_network("web" if config.network is None else config.network),
        isolated=limits.network_enabled is False,
        host_packages_ok=config.host_packages_ok is True,
    )
    values = {"image": config.image, "packages": config.packages, "env": config.env}
    if all(value is None for value in values.values()):
        return environment
    from desktop_agent.execution.environment_schema import EnvironmentKeywords

    keywords = EnvironmentKeywords.parse(values)
    return replace(environment, image=keywords.image, packages=keywords.get_packages(), keyword_env=keywords.env)


def load_for_workspace(config: Config, root: Path) -> Environment:
    """Load the environment of the workspace `root`. Blocking. A `ValueError` names the file and the invalid key."""
    environment = build_from_keywords(config)
    environment = replace(environment, approved_packages=_load_offered_packages(root), is_offline=network.is_offline())
    name = next((name for name in ENVIRONMENT_FILES if (root / name).is_file()), None)
    if name is None:
        return environment
    try:
        return _apply_file(environment, config, name, _read_yaml(root, name))
    except ValueError as error:
        raise ValueError(f"{root / name} cannot be used: {error} Correct the file or delete it.") from error


def get_packages_directory(root: Path) -> Path:
    """The directory of the packages that were installed for the workspace `root`."""
    return get_data_directory() / "environments" / compute_digest(str(root))


def save_approved_packages(root: Path, packages: tuple[str, ...]) -> None:
    get_packages_directory(root).mkdir(parents=True, exist_ok=True)
    (get_packages_directory(root) / "offered.txt").write_text("\n".join(packages), "utf-8")


def _load_offered_packages(root: Path) -> tuple[str, ...]:
    path = get_packages_directory(root) / "offered.txt"
    return tuple(path.read_text("utf-8").split()) if path.exists() else ()


def _read_yaml(root: Path, name: str) -> object:
    import yaml

    path = (root / name).resolve()
    if path != root.resolve() / name:
        raise ValueError("It is a link to another file.")
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"It is over {_MAX_FILE_BYTES // 1000} KB.")
        return yaml.safe_load(path.read_bytes())
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"It is not valid YAML{line} ({error.problem}).") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("It is not valid YAML.") from error
    except OSError as error:
        raise ValueError(f"{error.strerror}.") from error


def _apply_file(base: Environment, config: Config, name: str, values: object) -> Environment:
    from desktop_agent.execution.environment_schema import EnvironmentFile

    file = EnvironmentFile.parse({} if values is None else values)
    resources = file.resources
    uses_file_packages = config.packages is None
    memory_mb = int(resources.memory_mb) if resources.memory_mb and base.limits == ResourceLimits() else None
    return replace(
        base,
        limits=replace(base.limits, memory_mb=memory_mb) if memory_mb else base.limits,
        isolated=base.isolated or file.network == "none",
        image=base.image or file.image,
        packages=file.get_packages() if uses_file_packages else base.packages,
        packages_from_file=uses_file_packages and bool(file.get_packages()),
        file_env=file.env,
        setup=file.setup,
        cpu=resources.cpu,
        memory_mb=memory_mb,
        gpu=None if resources.gpu in ("", "none") else resources.gpu,
        file=name,
        ignored=file.get_ignored_keys(),
    )
