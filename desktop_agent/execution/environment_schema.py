"""Validation of `environment.yaml` and of the matching `Agent` keywords. Imported on first use, as pydantic is slow."""

import re
from typing import Annotated, Any, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

_IGNORED_KEYS = ("backend", "capture", "host_packages_ok", "mount_paths", "refresh", "working_dir")
_MAX_PACKAGE_CHARS = 300
_PACKAGE_PATTERNS = {
    "pip": re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._\[\]<>=,~!+-]*"),
    "npm": re.compile(r"(@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*(@[\w^~<>=*][\w.^~<>=*+| -]*)?", re.ASCII),
    "apt": re.compile(r"[a-z0-9][a-z0-9.+-]*[a-z0-9+](=[A-Za-z0-9.+:~-]+)?"),
}
_ARCHIVE_SUFFIXES = (".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".deb")
# Replacements for pydantic's messages that speak of Python types, by error type.
_MESSAGES = {
    "extra_forbidden": "is not a known key",
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "tuple_type": "must be a list",
}


def _check_image(image: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._/:@-]{0,400}", image):
        raise ValueError('must be the name of an image, such as "python:3.14-slim"')
    return image


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("is not a valid variable name")
    return name


def _convert_variable_value(value: object) -> str:
    if isinstance(value, dict | list | tuple | set) or "\0" in str(value):
        raise ValueError("must be plain text")
    return "" if value is None else str(value)


def _is_package(installer: str, entry: str) -> bool:
    if len(entry) > _MAX_PACKAGE_CHARS or not _PACKAGE_PATTERNS[installer].fullmatch(entry):
        return False
    if any(part.strip().lower().endswith(_ARCHIVE_SUFFIXES) for part in (entry, entry.partition("[")[0])):
        return False
    if installer == "pip":
        try:
            Requirement(entry)
        except InvalidRequirement:
            return False
    return True


type _Quantity = Annotated[float, Field(strict=True, gt=0, lt=1e8)]
type _VariableName = Annotated[str, AfterValidator(_check_variable_name)]
type _VariableValue = Annotated[str, BeforeValidator(_convert_variable_value)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)  # `env` may hold secrets

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, values: object) -> object:
        """In YAML, a key without a value is None."""
        if isinstance(values, dict):
            return {key: value for key, value in values.items() if value is not None}
        return values

    @classmethod
    def parse(cls, values: object) -> Self:
        """Raise a `ValueError` that names the first invalid key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            path = ".".join(str(part) for part in first["loc"] if part != "[key]") or "The top level"
            message = _MESSAGES.get(first["type"], first["msg"])
            message = message.removeprefix("Value error, ").replace("Input should", "must")
            raise ValueError(f"{path} {message}.") from None


class _Packages(_Section):
    pip: tuple[str, ...] = ()
    npm: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()

    @field_validator("*")
    @classmethod
    def _check_entries(cls, entries: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        for entry in entries:
            if not _is_package(str(info.field_name), entry):
                raise ValueError(
                    f"has {entry!r}, which is not a package. "
                    "Give a name and optionally a version, with no option, path or URL"
                )
        return entries


class _Resources(_Section):
    cpu: _Quantity | None = None
    memory_mb: _Quantity | None = None
    gpu: str | None = None


class EnvironmentKeywords(_Section):
    image: Annotated[str, AfterValidator(_check_image)] | None = None
    packages: _Packages = _Packages()
    env: dict[_VariableName, _VariableValue] = {}

    def get_packages(self) -> dict[str, tuple[str, ...]]:
        return {installer: entries for installer, entries in self.packages if entries}


class EnvironmentFile(EnvironmentKeywords):
    setup: tuple[str, ...] = ()
    resources: _Resources = _Resources()
    network: Any = None  # only "none" has an effect: the file may restrict the network, but not open it
    # Accepted for compatibility with PraisonAI's file, and ignored.
    backend: Any = None
    capture: Any = None
    host_packages_ok: Any = None
    mount_paths: Any = None
    refresh: Any = None
    working_dir: Any = None

    @field_validator("setup", mode="before")
    @classmethod
    def _wrap_single_command(cls, setup: object) -> object:
        if isinstance(setup, str):
            return [setup] if setup else []
        return setup

    def get_ignored_keys(self) -> tuple[str, ...]:
        keys = [key for key in _IGNORED_KEYS if getattr(self, key)]
        if self.network and self.network != "none":
            keys.append("network")
        return tuple(keys)
