"""The commands that set up and measure a model: --setup and --benchmark."""

import asyncio
import json
from argparse import Namespace
from collections import Counter
from dataclasses import replace

from desktop_agent import terminal
from desktop_agent.cli.output import create_progress_printer
from desktop_agent.config import Config
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import ModelCapabilities

_MAX_DETAIL_LENGTH = 160


def set_up_model(config: Config, *, measure: bool) -> Config:
    """Return `config` with the model that is ready."""
    from desktop_agent.models.ollama import setup
    from desktop_agent.retrieval.search_model import download_embedding_model

    resolved = config.resolve_defaults()
    requested = resolved.model if isinstance(resolved.model, str) else None
    model = asyncio.run(setup.set_up(requested, resolved.base_url, create_progress_printer()))
    try:
        asyncio.run(download_embedding_model(create_progress_printer()))
    except SetupError as error:  # search falls back to keywords
        terminal.print_message(str(error))
    report = asyncio.run(setup.measure_model(model, resolved.base_url, create_progress_printer())) if measure else None
    terminal.print_message(f"Ready, with {model}.")
    if report:
        terminal.print_message(
            f"It reads {report.speed.read:.0f} and writes {report.speed.write:.0f} tokens a second here, "
            f"so a usual task takes about {report.task_seconds:.0f} seconds."
        )
    if report and (other := report.alternative):
        terminal.print_message(
            f"{other.title} suits this computer better: desktop-agent --setup --model {other.source}"
        )
    return replace(config, model=model)


def run_benchmark(args: Namespace, config: Config) -> int:
    from desktop_agent.api.benchmark.cases import CASES
    from desktop_agent.api.benchmark.runner import run_case

    terminal.print_message(f"Running {len(CASES)} tasks in a temporary folder. Your own files are not used.")
    results = []
    for case in CASES:
        result = asyncio.run(run_case(case, config))
        results.append(result)
        if args.json:
            fields = {"task": result.name, "outcome": result.outcome, "seconds": round(result.seconds, 1)}
            print(json.dumps(fields | {"model": result.model.name, "detail": result.detail}), flush=True)
            continue
        print(f"{result.name:24}{result.outcome:12}{result.seconds:6.1f} s", flush=True)
        if result.outcome != "solved":
            terminal.print_message(f"  {formatting.escape_to_one_line(result.detail)[:_MAX_DETAIL_LENGTH]}")
    if not args.json:
        counts = Counter(result.outcome for result in results)
        print(f"\n{_describe_model(results[-1].model)}")
        print(
            f"{counts['solved']} solved, {counts['wrong']} wrong, {counts['unfinished']} unfinished, "
            f"{sum(result.seconds for result in results):.0f} seconds"
        )
    return 0


def _describe_model(model: ModelCapabilities) -> str:
    parts = [f"{model.name} {model.location}", "native tool calls" if model.capable else "short prompts"]
    if model.read_speed and model.write_speed:
        parts.append(f"reads {model.read_speed:.0f} and writes {model.write_speed:.0f} tokens a second")
    return formatting.escape_to_one_line("; ".join(parts))
