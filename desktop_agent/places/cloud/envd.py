"""The base class of E2B and Novita, whose SDKs have the same API and whose sandboxes run envd."""

import math
import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from desktop_agent.core.hashing import compute_digest
from desktop_agent.places.cloud.base import STOCK_IMAGE, TRANSFER_SECONDS, Cloud, split_hosts_and_ranges
from desktop_agent.places.provider import OWNER_LABEL, ComputeError, Machine, Reach, Spec


class EnvdMachine(Machine):
    def __init__(self, cloud: EnvdCloud, sandbox: Any) -> None:
        self.id = sandbox.sandbox_id
        self.sandbox = sandbox
        self._cloud = cloud

    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        with self._cloud.translate_sandbox_errors():
            try:
                result = self.sandbox.commands.run(
                    f"exec {shlex.join(argv)}",
                    user="root",
                    timeout=seconds,
                    on_stdout=lambda text: on_output(text.encode()),
                )
            except self._cloud.library.CommandExitException as failed:
                result = failed
        return result.exit_code, result.stderr

    def put(self, path: str, data: bytes) -> None:
        with self._cloud.translate_sandbox_errors():
            self.sandbox.files.write(path, data, user="root", request_timeout=TRANSFER_SECONDS)

    def get(self, path: str) -> bytes:
        with self._cloud.translate_sandbox_errors():
            return bytes(self.sandbox.files.read(path, format="bytes", user="root", request_timeout=TRANSFER_SECONDS))

    def renew(self, seconds: int) -> None:
        with self._cloud.translate_sandbox_errors():
            self.sandbox.set_timeout(seconds)


class EnvdCloud(Cloud[EnvdMachine]):
    @property
    @abstractmethod
    def library(self) -> Any:
        """The SDK's module."""

    @property
    def _key(self) -> str:
        return self.keys[self.key_names[0]]

    def check(self, spec: Spec) -> None:
        super().check(spec)
        if _is_template_name(spec) and (spec.cpu or spec.memory_mb):
            raise ValueError(
                f"At {self.label}, {spec.image} is the name of a template, which has its own size. "
                f"Take cpu and memory_mb out of the resources, or give an image its tag: {spec.image}:latest."
            )

    def start(self, spec: Spec, reach: Reach) -> EnvdMachine:
        """Start from a template. The template for a registry image or a custom size is built if it does not exist."""
        requested_size = {"cpu_count": math.ceil(spec.cpu or 0), "memory_mb": spec.memory_mb}
        image = spec.image or STOCK_IMAGE
        size = {name: value for name, value in requested_size.items() if value}
        if _is_template_name(spec):
            name = image
        else:
            name = f"desktop-agent-{compute_digest([image, size])}" if spec.image or size else "base"
        try:
            return self._start_from_template(name, spec, reach)
        except self.library.SandboxException as error:
            if name == "base" or not str(error).startswith("404"):
                raise
        if _is_template_name(spec):
            raise ComputeError(
                f"You have no template called {image} at {self.label}. For an image, add its tag: {image}:latest."
            )
        self.library.Template.build(
            self.library.Template().from_image(image),
            name,
            on_build_logs=lambda entry: spec.progress(f"Preparing {image} at {self.label}"),
            api_key=self._key,
            **size,
        )
        return self._start_from_template(name, spec, reach)

    def _start_from_template(self, template: str, spec: Spec, reach: Reach) -> EnvdMachine:
        sandbox = self.library.Sandbox.create(
            template,
            timeout=spec.lifetime,
            metadata={OWNER_LABEL: spec.owner},
            # Otherwise a server that a command starts would be publicly reachable.
            network={"allow_public_traffic": False} | build_egress_rules(reach),
            api_key=self._key,
            **self.get_create_options(),
        )
        return EnvdMachine(self, sandbox)

    def get_create_options(self) -> dict[str, Any]:
        """Provider-specific keyword arguments for `Sandbox.create`."""
        return {}

    def owners(self) -> Mapping[str, str]:
        sandboxes = []
        with self.translate_errors("list its sandboxes"):
            paginator = self.library.Sandbox.list(api_key=self._key)
            while paginator.has_next:
                sandboxes += paginator.next_items()
        return {
            sandbox.sandbox_id: sandbox.metadata[OWNER_LABEL]
            for sandbox in sandboxes
            if OWNER_LABEL in sandbox.metadata
        }

    def delete(self, machine_id: str) -> None:
        with self.translate_errors("delete a sandbox"):
            self.library.Sandbox.kill(machine_id, api_key=self._key)

    def is_about_key(self, error: Exception) -> bool:
        return type(error).__name__ == "AuthenticationException"


def build_egress_rules(reach: Reach) -> dict[str, Any]:
    if reach == "unrestricted":
        return {}
    names, ranges = split_hosts_and_ranges(reach)
    return {"deny_out": ["0.0.0.0/0"]} | ({"allow_out": names + ranges} if names or ranges else {})


def _is_template_name(spec: Spec) -> bool:
    return spec.image is not None and not set(spec.image) & set(":/")
