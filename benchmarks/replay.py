"""Record Ollama's responses during a task suite on Linux, and replay them to the app under Wine.

    python -m benchmarks.replay record RECORDING.json --suite SUITE --run 'desktop-agent ...' [--only NAMES]
    python -m benchmarks.replay wine RECORDING.json

`record` passes its other arguments to `benchmarks.tasks`, and proxies the Ollama at OLLAMA_HOST. `wine` needs no model.
It prints a diff for each request that differs from the recorded one, and exits with status 1 if a verdict differs.
Each run has a new data directory, so no reply comes from the app's cache.
"""

import argparse
import difflib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import httpx

from tests.support.fake_ollama import LoopbackServer

type Response = tuple[int, Iterator[bytes]]

PROJECT_DIRECTORY = Path(__file__).parents[1]
CHAT_PATH = "/api/chat"
WINE_TIMEOUT_SECONDS = 600
MAX_DIFF_LINES = 12
MAX_DIFF_LINE_LENGTH = 200


@dataclass
class Exchange:
    """`lines` holds the response up to the point where the client disconnected."""

    path: str
    request: Any
    status: int
    lines: list[str] = field(default_factory=list)


def format_request(request: Any) -> list[str]:
    """Return the lines that identify `request`. Its `options` are omitted because they depend on the hardware."""
    fields = {name: value for name, value in (request or {}).items() if name != "options"}
    return json.dumps(fields, indent=0, sort_keys=True, ensure_ascii=False).replace("\\n", "\n").splitlines()


class RecordingProxy(LoopbackServer):
    def __init__(self, upstream_host: str) -> None:
        super().__init__()
        self._upstream_url = upstream_host if "://" in upstream_host else f"http://{upstream_host}"
        self.exchanges: list[Exchange] = []

    def handle_api_request(self, path: str, body: Any, headers: Mapping[str, str]) -> Response:
        exchange = Exchange(path, body, status=0)
        lines = self._forward_request(exchange)
        next(lines)
        return exchange.status, lines

    def _forward_request(self, exchange: Exchange) -> Iterator[bytes]:
        """Yield b"" once `exchange.status` is set, then each line. Closing the generator cancels the generation."""
        method = "GET" if exchange.request is None else "POST"
        url = self._upstream_url + exchange.path
        with httpx.stream(method, url, json=exchange.request, timeout=None, trust_env=False) as response:
            exchange.status = response.status_code
            self.exchanges.append(exchange)
            yield b""
            for line in _split_lines(response.iter_bytes()):
                exchange.lines.append(line.decode())
                yield line


def _split_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Split on LF only: `iter_lines` also splits on Unicode line separators, which JSON strings may contain."""
    pending = b""
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        yield from (line + b"\n" for line in lines)
    if pending:
        yield pending


class ReplayServer(LoopbackServer):
    """Answers with the response to the most similar recorded request, preferring one that is not yet replayed."""

    def __init__(self, exchanges: list[Exchange]) -> None:
        super().__init__()
        self._exchanges = exchanges
        self._word_sets = [_collect_words(exchange.request) for exchange in exchanges]
        self._replayed_indexes: set[int] = set()
        self.chat_count = 0
        self.changed_chat_count = 0

    def handle_api_request(self, path: str, body: Any, headers: Mapping[str, str]) -> Response:
        words = _collect_words(body)
        request_lines = format_request(body)

        def rank_exchange(index: int) -> tuple[float, bool, bool]:
            similarity = len(words & self._word_sets[index]) / len(words | self._word_sets[index])
            is_identical = similarity == 1 and format_request(self._exchanges[index].request) == request_lines
            return similarity, is_identical, index not in self._replayed_indexes

        candidates = [index for index, exchange in enumerate(self._exchanges) if exchange.path == path]
        if not candidates:
            return 404, iter([json.dumps({"error": f"{path} was not recorded"}).encode()])
        best_index = max(candidates, key=rank_exchange)
        self._replayed_indexes.add(best_index)
        exchange = self._exchanges[best_index]
        if path == CHAT_PATH:
            self._report_difference(format_request(exchange.request), request_lines)
        return exchange.status, (line.encode() for line in exchange.lines)

    def _report_difference(self, recorded_lines: list[str], request_lines: list[str]) -> None:
        self.chat_count += 1
        if diff := list(difflib.unified_diff(recorded_lines, request_lines, "recorded", "sent", n=0, lineterm="")):
            self.changed_chat_count += 1
            print(*(f"    {line[:MAX_DIFF_LINE_LENGTH]}" for line in diff[:MAX_DIFF_LINES]), sep="\n", flush=True)


def _collect_words(request: Any) -> set[str]:
    return {word for line in format_request(request) for word in line.split()}


def run_suite(arguments: list[str], ollama_host: str, *, path_prefix: str = "") -> dict[str, str]:
    """Run `benchmarks.tasks`, and map each task name to its fault, which is "" for a solved task."""
    with tempfile.TemporaryDirectory() as directory:
        results_path = Path(directory, "results.json")
        environment = os.environ | {"OLLAMA_HOST": ollama_host, "DESKTOP_AGENT_HOME": f"{path_prefix}{directory}/data"}
        output_option = _parse_option(arguments, "--out")
        argv = [sys.executable, "-m", "benchmarks.tasks", *arguments, "--out", output_option or results_path]
        subprocess.run(argv, env=environment, check=True)
        results = json.loads(Path(output_option or results_path).read_bytes())
    return {name: result["fault"] for name, result in results.items()}


def _parse_option(arguments: list[str], name: str) -> str:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument(name, dest="value", default="")
    return str(parser.parse_known_args(arguments)[0].value)


def record_suite(recording_path: Path, suite_arguments: list[str]) -> int:
    program, *_ = shlex.split(_parse_option(suite_arguments, "--run")) or [""]
    if Path(program).name != "desktop-agent":
        raise SystemExit(f"--run must start with desktop-agent, got {program!r}")
    with RecordingProxy(os.environ.get("OLLAMA_HOST") or "127.0.0.1:11434") as proxy:
        faults = run_suite(suite_arguments, proxy.host)
    recording = {"arguments": suite_arguments, "faults": faults, "exchanges": list(map(asdict, proxy.exchanges))}
    recording_path.write_text(json.dumps(recording), encoding="utf-8")
    return 0


def replay_under_wine(recording_path: Path, suite_arguments: list[str]) -> int:
    recording = json.loads(recording_path.read_bytes())
    _, *agent_arguments = shlex.split(_parse_option(recording["arguments"], "--run"))
    command = shlex.join([str(PROJECT_DIRECTORY / "scripts/run-under-wine"), "-m", "desktop_agent", *agent_arguments])
    # The last occurrence of an option wins. The empty --out keeps the recorded run's results file.
    overrides = ["--run", command, "--limit", str(WINE_TIMEOUT_SECONDS), "--out", "", *suite_arguments]
    with ReplayServer([Exchange(**exchange) for exchange in recording["exchanges"]]) as server:
        faults = run_suite([*recording["arguments"], *overrides], server.host, path_prefix="Z:")
    changed_names = [name for name, fault in faults.items() if fault != recording["faults"].get(name)]
    for name in changed_names:
        print(f"{name}: recorded {recording['faults'].get(name) or 'ok'}, under Wine {faults[name] or 'ok'}")
    print(
        f"same verdict {len(faults) - len(changed_names)}/{len(faults)},",
        f"identical chat requests {server.chat_count - server.changed_chat_count}/{server.chat_count}",
    )
    return 1 if changed_names else 0


def main() -> int:
    actions = {"record": record_suite, "wine": replay_under_wine}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("action", choices=actions)
    parser.add_argument("recording", type=Path)
    arguments, suite_arguments = parser.parse_known_args()
    return actions[arguments.action](arguments.recording, suite_arguments)


if __name__ == "__main__":
    sys.exit(main())
