"""How extracting fields scales with the number of documents, and what one document costs a real model.

Without --model, the model answers at once, so the figures are the app's own. With --model, five documents are
extracted, and five others are only read: each is sent with a limit of one output token.
"""

import argparse
import asyncio
import json
import os
import resource
import tempfile
import time
from pathlib import Path
from random import Random

from desktop_agent import Agent, call
from desktop_agent.core.messages import Message, ModelCapabilities, Prompt, Reply
from desktop_agent.models.ollama.client import OllamaModel

FIELDS = ["supplier", "date", "total"]
DOCUMENT_COUNTS = (10, 100, 1000)
SAMPLE_COUNT = 5
WORDS = ["Harbor", "Lantern", "Meadow", "Copper", "Falcon", "Marble", "Orchid", "Timber"]


class ExtractingModel:
    """Calls `extract_fields`, and passes its queries to `backend`. Without one, it copies lines of the document."""

    def __init__(self, backend: object = None) -> None:
        self.backend = backend
        self.query_count = 0

    async def prepare(self) -> ModelCapabilities:
        if self.backend:
            await self.backend.prepare()
        return ModelCapabilities("extracting", True, 32768)

    def widen(self) -> None:
        return None

    async def reply(self, prompt: Prompt, on_chunk: object) -> Reply:
        if not prompt.schema:
            is_done = prompt.messages[-1].role == "tool"
            return Reply("Done.") if is_done else Reply("", (call("extract_fields", files={}, fields=FIELDS),))
        self.query_count += 1
        if self.backend:
            return await self.backend.reply(prompt, on_chunk)
        lines = prompt.messages[-1].content.split('"""')[1].strip().splitlines()
        return Reply(json.dumps(dict(zip(FIELDS, (lines[0], lines[2], lines[-2].split()[-1]), strict=True))))


def generate_invoice(rng: Random) -> str:
    items = [f"{rng.choice(WORDS)} panels, {rng.randint(1, 9)} at £{rng.randint(10, 90)}.00" for _ in range(4)]
    header = [
        f"{' '.join(rng.sample(WORDS, 2))} Ltd",
        f"Invoice {rng.randrange(10**6)}",
        f"{rng.randint(1, 28)} May 2026",
    ]
    return "\n".join([*header, *items, f"Total £{rng.randint(100, 999)}.50", "Please pay within 30 days."])


def time_extraction(model: ExtractingModel, document_count: int, run_count: int) -> list[tuple[float, int]]:
    """The seconds and the number of model queries of each run over the same documents."""
    rng = Random(document_count)
    results = []
    with tempfile.TemporaryDirectory() as directory:
        for index in range(document_count):
            Path(directory, f"{index}.txt").write_text(generate_invoice(rng), encoding="utf-8")
        with Agent(model=model, workspace=directory, confirm=False) as agent:
            for _ in range(run_count):
                model.query_count = 0
                start = time.perf_counter()
                agent.run("Extract the fields")
                results.append((time.perf_counter() - start, model.query_count))
    return results


async def time_reading(model_name: str) -> float:
    """The seconds to read `SAMPLE_COUNT` documents, after one more that loads the model."""
    model = OllamaModel(model_name, None, None, None)
    await model.prepare()
    rng = Random(0)
    end_times = []
    for _ in range(SAMPLE_COUNT + 1):
        await model.reply(Prompt([Message("user", generate_invoice(rng))], max_tokens=1, think=False), lambda _: None)
        end_times.append(time.perf_counter())
    return end_times[-1] - end_times[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="an Ollama model, such as smol3:3b")
    model_name = parser.parse_args().model
    with tempfile.TemporaryDirectory() as home:
        os.environ["DESKTOP_AGENT_HOME"] = home
        if model_name:
            reading_seconds = asyncio.run(time_reading(model_name))
            [(seconds, query_count)] = time_extraction(
                ExtractingModel(OllamaModel(model_name, None, None, None)), SAMPLE_COUNT, 1
            )
            print(f"{query_count} queries: {seconds:.1f} s; reading alone: {reading_seconds:.1f} s")
            print(f"ratio {seconds / reading_seconds:.2f}")
            return
        for count in DOCUMENT_COUNTS:
            (seconds, query_count), (_, repeat_count) = time_extraction(ExtractingModel(), count, 2)
            peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"{count} documents: {seconds / count * 1000:.1f} ms each, {query_count} queries,"
                f" {repeat_count} on a repeat, peak memory {peak_megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
