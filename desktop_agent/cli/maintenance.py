"""The actions on the installation, which need no workspace."""

import argparse
import asyncio
import json
from dataclasses import asdict

from desktop_agent import terminal
from desktop_agent.api import diagnostics
from desktop_agent.cli import menu
from desktop_agent.config import Config


def run_action(args: argparse.Namespace, config: Config) -> int:
    if args.version:
        print(f"desktop-agent {diagnostics.get_version()}")
        return 0
    if args.doctor is not None:
        return _run_checks(args.doctor or list(diagnostics.CHECKS), config, as_json=args.json)
    return menu.add_menu_entry() if args.add_menu_entry else menu.remove_menu_entry()


def _run_checks(names: list[str], config: Config, *, as_json: bool) -> int:
    if unknown := [name for name in names if name not in diagnostics.CHECKS]:
        raise ValueError(f"There is no check called {unknown[0]!r}. The checks are: {', '.join(diagnostics.CHECKS)}.")
    findings = {}
    for name in names:
        if terminal.can_ask():
            terminal.print_message(f"Checking {name}…", "dim")
        findings[name] = asyncio.run(diagnostics.check(name, config))
        if as_json:
            print(json.dumps({"check": name, **asdict(findings[name])}), flush=True)
    if not as_json:
        print(diagnostics.report(findings))
    return int(any(finding.state == "problem" for finding in findings.values()))
