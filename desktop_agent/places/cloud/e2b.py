"""E2B."""

import uuid
from typing import Any

from desktop_agent.places.cloud.envd import EnvdCloud, EnvdMachine, build_egress_rules
from desktop_agent.places.provider import Reach


class E2BCompute(EnvdCloud):
    name = "e2b"
    label = "E2B"
    site = "e2b.dev"
    key_names = ("E2B_API_KEY",)

    @property
    def library(self) -> Any:
        import e2b

        return e2b

    def get_create_options(self) -> dict[str, Any]:
        return {"idempotency_key": str(uuid.uuid4())}  # the SDK retries failed requests

    def restrict_network(self, machine: EnvdMachine, reach: Reach) -> None:
        machine.sandbox.update_network(build_egress_rules(reach))
