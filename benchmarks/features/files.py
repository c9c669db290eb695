"""Tasks that touch many files."""

import os
import subprocess
from collections.abc import Awaitable
from pathlib import Path

from benchmarks.features.interfaces import BenchmarkContext, Timing, measure_seconds, print_ratio

ROUNDS = 3


async def measure_search(interface: type, context: BenchmarkContext) -> None:
    for files in (100, 100_000 // context.shrink):
        durations = []
        baseline = []
        directory = context.create_workspace(files)
        async with interface(directory) as app:
            for _ in range(ROUNDS):
                baseline.append(
                    measure_seconds(subprocess.run, ["rg", "-i", "walrus", directory], capture_output=True, check=True)
                )
                context.reply_with("print(len(search('walrus')), 'found')")
                durations.append((await app.run_task("Which notes mention a walrus?")).total_seconds)
                assert f"{-(-files // 1000)} found" in context.server.chats[-1]["messages"][-1]["content"]
        print_ratio(interface, f"search, {files:,} files", durations, baseline, "ripgrep")


async def measure_bulk_changes(interface: type, context: BenchmarkContext) -> None:
    """From the request, through the approval, to the receipt."""
    for files in (10, 10_000 // context.shrink):
        directory = context.create_workspace(files)
        copy = context.scratch / f"{interface.__name__}-{files}"
        copy_seconds = measure_seconds(subprocess.run, ["cp", "-a", directory, copy], check=True)
        changes = {
            "move": ("move(files('**/*.md'), 'all/')", _measure_renames(copy), "os.rename"),
            "delete": ("delete(files('**/*.md'))", copy_seconds, "cp"),
        }
        async with interface(copy) as app:
            context.reply_with("print(1)")
            await app.run_task("Load the modules")
            for name, (script, baseline, baseline_name) in changes.items():
                os.sync()
                context.reply_with(script)
                timing, stall = await _await_with_stall_monitor(app, app.run_task(f"Please {name} the notes"))
                print_ratio(
                    interface, f"{name}, {files:,} files{stall}", [timing.total_seconds], [baseline], baseline_name
                )
                assert not list(copy.glob("[0-9]*/*.md"))
                timing, stall = await _await_with_stall_monitor(app, app.undo())
                print_ratio(interface, f"undo of that{stall}", [timing.total_seconds], [baseline], baseline_name)
                assert len(list(copy.glob("[0-9]*/*.md"))) == files


def _measure_renames(directory: Path) -> float:
    """Half the time that it takes to move the files to one directory and back."""
    (target_directory := directory / "gathered").mkdir()
    pairs = [(str(path), str(target_directory / path.name)) for path in directory.glob("*/*.md")]
    timing = measure_seconds(lambda: [os.rename(*pair) for pair in [*pairs, *(pair[::-1] for pair in pairs)]])
    target_directory.rmdir()
    return timing / 2


async def _await_with_stall_monitor(app: object, awaitable: Awaitable[Timing]) -> tuple[Timing, str]:
    if not hasattr(app, "window"):
        return await awaitable, ""
    from benchmarks.stalls import StallMonitor

    async with StallMonitor() as stalls:
        timing = await awaitable
    return timing, f" (stall {stalls.longest * 1000:.0f} ms)"
