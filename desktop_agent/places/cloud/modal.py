"""Modal."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from desktop_agent.places.cloud import lease
from desktop_agent.places.cloud.base import STOCK_IMAGE, Cloud, split_hosts_and_ranges
from desktop_agent.places.provider import OWNER_LABEL, Reach, Spec

if TYPE_CHECKING:
    import modal

_APP_NAME = "desktop-agent"
_TIMEOUT_STATUS = -1


class ModalMachine(lease.LeasedMachine):
    def __init__(self, cloud: ModalCompute, sandbox: modal.Sandbox) -> None:
        super().__init__(sandbox.object_id)
        self.sandbox = sandbox
        self._cloud = cloud

    def run(self, argv: Sequence[str], seconds: float, on_output: Callable[[bytes], None]) -> tuple[int, str]:
        with self._cloud.translate_sandbox_errors():
            process = self.sandbox.exec(*argv, timeout=math.ceil(seconds), text=False)
            for chunk in process.stdout:
                on_output(chunk)
            status = process.wait()
            if status == _TIMEOUT_STATUS:
                raise TimeoutError(f"no answer in {seconds:g} seconds")
            if status and self.sandbox.poll() is not None:  # a terminated sandbox looks like a killed process
                raise ConnectionError("it ended during the command")
            return status, process.stderr.read().decode(errors="replace")

    def put(self, path: str, data: bytes) -> None:
        with self._cloud.translate_sandbox_errors():
            self.sandbox.filesystem.write_bytes(data, path)

    def get(self, path: str) -> bytes:
        with self._cloud.translate_sandbox_errors():
            return self.sandbox.filesystem.read_bytes(path)


class ModalCompute(Cloud[ModalMachine]):
    name = "modal"
    label = "Modal"
    site = "modal.com"
    key_names = ("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")
    sdk = "modal"
    has_gpus = True

    @cached_property
    def _client(self) -> modal.Client:
        import modal

        return modal.Client.from_credentials(self.keys["MODAL_TOKEN_ID"], self.keys["MODAL_TOKEN_SECRET"])

    def _get_app(self) -> modal.App:
        import modal

        return modal.App.lookup(_APP_NAME, client=self._client, create_if_missing=True)

    def start(self, spec: Spec, reach: Reach) -> ModalMachine:
        import modal

        sandbox = modal.Sandbox.create(
            *lease.build_main_command(spec.lifetime),
            app=self._get_app(),
            client=self._client,
            image=modal.Image.from_registry(spec.image or STOCK_IMAGE).entrypoint([]),
            tags={OWNER_LABEL: spec.owner},
            timeout=lease.LONGEST_SECONDS,  # Modal's own limit cannot be renewed
            cpu=spec.cpu,
            memory=spec.memory_mb,
            gpu=spec.gpu,
            outbound_policy=_build_outbound_policy(reach),
        )
        return ModalMachine(self, sandbox)

    def restrict_network(self, machine: ModalMachine, reach: Reach) -> None:
        machine.sandbox.set_outbound_policy(_build_outbound_policy(reach))

    def owners(self) -> Mapping[str, str]:
        import modal

        with self.translate_errors("list its sandboxes"):
            sandboxes = modal.Sandbox.list(app_id=self._get_app().app_id, client=self._client)
            return {sandbox.object_id: owner for sandbox in sandboxes if (owner := sandbox.get_tags().get(OWNER_LABEL))}

    def delete(self, machine_id: str) -> None:
        import modal

        with self.translate_errors("delete a sandbox"), suppress(modal.exception.NotFoundError):
            modal.Sandbox.from_id(machine_id, client=self._client).terminate()

    def is_about_key(self, error: Exception) -> bool:
        return type(error).__name__ == "AuthError"


def _build_outbound_policy(reach: Reach) -> modal.OutboundPolicy:
    from modal import OutboundPolicy, OutboundRoute

    names, ranges = split_hosts_and_ranges(reach)
    routes = [OutboundRoute.tls(domains=names)] if names else []
    routes += [OutboundRoute.ip(cidrs=ranges)] if ranges else []
    default_route = OutboundRoute.any()
    return OutboundPolicy(routes=[*routes, default_route if reach == "unrestricted" else default_route.block()])
