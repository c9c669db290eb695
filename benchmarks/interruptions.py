"""Interrupts requests to a real Ollama at random points, and checks after each that the model still answers.

python benchmarks/interruptions.py [--count 200] [--model smol:135m] [--seed 1]

The server is the one that the app would use. The exit status is 1 if any check fails or takes over a minute.
"""

import argparse
import asyncio
import contextlib
import json
import logging.handlers
import random
import socket
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from desktop_agent.core.errors import AgentError, BadReplyError
from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models.ollama import client
from desktop_agent.models.ollama.chat_request import build_request
from desktop_agent.models.ollama.metadata import read_metadata
from desktop_agent.models.ollama.server import find_server

KINDS = ("stop", "retry", "kill", "disconnect")
OUTPUT_TOKENS = 12
MAX_CHECK_SECONDS = 60


@dataclass
class Results:
    interruption_counts: Counter = field(default_factory=Counter)
    completed_count: int = 0  # requests that ended before their interruption, which are not counted above
    stall_count: int = 0
    check_seconds: list = field(default_factory=list)
    failures: list = field(default_factory=list)


def build_prompt(index):
    """The leading number defeats the cache. A stop string makes the last content and the end arrive together."""
    text = f"{index}. List the days of the week, one on each line, and then the months of the year."
    return Prompt([Message("user", text)], max_tokens=OUTPUT_TOKENS, temperature=0, stop=["Wednesday"])


def discard_chunk(kind, text):
    pass


async def cancel_request(model, index, delay):
    task = asyncio.create_task(model.reply(build_prompt(index), discard_chunk))
    await asyncio.sleep(delay)
    was_running = task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task
    return was_running


async def reject_reply(model, index, chunk_count):
    """The agent rejects a reply from its chunk callback, and then retries."""
    chunks = []

    def count_chunk(kind, text):
        chunks.append(text)
        if len(chunks) == chunk_count:
            raise BadReplyError("rejected")

    with contextlib.suppress(BadReplyError):
        await model.reply(build_prompt(index), count_chunk)
    return len(chunks) == chunk_count


async def kill_client(name, index, delay):
    arguments = [__file__, "--model", name, "--child", str(index), "--host", find_server(None).url]
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.PIPE)
    await process.stdout.readline()
    await asyncio.sleep(delay)
    if process.returncode:
        raise RuntimeError(f"the client exited with status {process.returncode} before it was killed")
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    return not await process.stdout.read() and await process.wait() != 0


def disconnect_at_chunk(name, context_size, generator):
    """Close the socket the moment that a chunk of a very short reply arrives. This is what deadlocks Ollama 0.24."""
    server = find_server(None)
    token_count = generator.randint(1, 3)
    prompt = Prompt([Message("user", "Hi")], max_tokens=token_count, temperature=0)
    body = json.dumps(build_request(prompt, read_metadata(server, name), context_size)).encode()
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port), MAX_CHECK_SECONDS) as connection:
        header = f"POST /api/chat HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(header.encode() + body)
        for _ in range(generator.randint(1, token_count)):
            if b'"done":true' in connection.recv(65536):
                return False
    return True


async def run_child(name, host, index):
    model = client.OllamaModel(name, host, None, None)
    await model.prepare()
    print("started", flush=True)
    await model.reply(build_prompt(index), discard_chunk)
    print("completed", flush=True)


async def run_interruptions(name, count, seed):
    generator = random.Random(seed)
    results = Results()
    warnings = logging.handlers.BufferingHandler(sys.maxsize)
    client.log.addHandler(warnings)
    model = client.OllamaModel(name, None, None, None)
    await model.reply(build_prompt(0), discard_chunk)
    started = time.monotonic()
    await model.reply(build_prompt(1), discard_chunk)
    request_seconds = time.monotonic() - started
    while results.interruption_counts.total() < count:
        index = generator.randrange(10_000)
        delay = generator.uniform(0, request_seconds)
        kind = KINDS[results.interruption_counts.total() % len(KINDS)]
        if kind == "stop":
            was_interrupted = await cancel_request(model, index, delay)
        elif kind == "retry":
            was_interrupted = await reject_reply(model, index, generator.randint(1, OUTPUT_TOKENS))
        elif kind == "kill":
            was_interrupted = await kill_client(name, index, delay)
        else:
            context_size = (await model.prepare()).context_size
            was_interrupted = await asyncio.to_thread(disconnect_at_chunk, name, context_size, generator)
        if was_interrupted:
            results.interruption_counts[kind] += 1
        else:
            results.completed_count += 1
        await check_model(model, results)
    client.log.removeHandler(warnings)
    results.stall_count = len(warnings.buffer)
    return results


async def check_model(model, results):
    started = time.monotonic()
    try:
        async with asyncio.timeout(MAX_CHECK_SECONDS):
            reply = await model.reply(Prompt([Message("user", "Hi")], max_tokens=2, temperature=0), discard_chunk)
        if not reply.text:
            results.failures.append("empty reply")
    except (AgentError, TimeoutError) as error:
        results.failures.append(repr(error))
    results.check_seconds.append(time.monotonic() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--model", default="smol:135m")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--host", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child is not None:
        asyncio.run(run_child(args.model, args.host, args.child))
        return 0
    results = asyncio.run(run_interruptions(args.model, args.count, args.seed))
    print(f"interruptions: {dict(results.interruption_counts)}; {results.completed_count} more requests ended first")
    print(f"stalls recovered from: {results.stall_count}; failed checks: {len(results.failures)}", *results.failures)
    median_seconds = statistics.median(results.check_seconds)
    print(f"next answer: median {median_seconds:.2f} s, worst {max(results.check_seconds):.1f} s")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
