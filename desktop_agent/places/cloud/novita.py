"""Novita."""

from typing import Any

from desktop_agent.places.cloud.envd import EnvdCloud, EnvdMachine, build_egress_rules
from desktop_agent.places.provider import Reach


class NovitaCompute(EnvdCloud):
    name = "novita"
    label = "Novita"
    site = "novita.ai"
    key_names = ("NOVITA_API_KEY",)
    sdk = "novita_sandbox"

    @property
    def library(self) -> Any:
        from novita_sandbox import core  # type: ignore[import-untyped]

        return core

    def restrict_network(self, machine: EnvdMachine, reach: Reach) -> None:
        machine.sandbox.set_network(**build_egress_rules(reach))
