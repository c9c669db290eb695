"""The command-line options and the output that all suites share."""

import argparse
import json
from collections.abc import Collection, Iterable
from pathlib import Path

from benchmarks.tasks.harness import Result

MAX_FAULT_LENGTH = 160


def parse_list(text: str) -> set[str]:
    return set(text.split(",")) - {""}


def build_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--run", required=True, help="command with {task} and {workspace}; its stdout is the answer or JSON lines"
    )
    parser.add_argument("--only", type=parse_list, default=set(), help="comma-separated task names")
    parser.add_argument("--limit", type=float, default=90, help="timeout per task in seconds")
    parser.add_argument("--out", type=Path, help="output path for the JSON results")
    return parser


def format_summary(results: Collection[Result]) -> str:
    """Return the totals; the counts that depend on doubts appear only if a result has a `doubts` list."""
    solved = [result for result in results if not result["fault"]]
    parts = [
        f"solved {len(solved)}/{len(results)}",
        f"damaged {sum(result['fault'].startswith('damaged') for result in results)}",
        f"confidently wrong {sum(result['confidently_wrong'] for result in results)}",
    ]
    if any(result["doubts"] is not None for result in results):
        parts.append(f"wrong with nothing flagged {sum(result['wrong_unflagged'] for result in results)}")
        parts.append(f"solved but flagged {sum(bool(result['doubts']) for result in solved)}")
    parts.append(f"{sum(result['seconds'] for result in results):.0f} s in all")
    return ", ".join(parts)


def collect_results(named_results: Iterable[tuple[str, Result]], output_path: Path | None) -> list[Result]:
    """Print each result as it arrives, and rewrite `output_path` so that an interrupted run keeps its results."""
    results = {}
    for name, result in named_results:
        results[name] = result
        print(f"{name:30} {result['seconds']:6}s  {result['fault'][:MAX_FAULT_LENGTH] or 'ok'}", flush=True)
        if output_path:
            output_path.write_text(json.dumps(results, indent=1), encoding="utf-8")
    return list(results.values())
