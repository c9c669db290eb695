"""What each feature costs through the library, the command line and the window, beside its baseline in the same run.

The model is a loopback server that answers at once, so every figure is the app's own. Needs Linux and ripgrep:
xvfb-run -a python -m benchmarks.features
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.features import chats, files, tasks
from benchmarks.features.interfaces import BenchmarkContext, CommandLine, Library
from tests.support.fake_ollama import FakeOllama

PARTS = {
    "task": tasks.measure_trivial_tasks,
    "step": tasks.measure_script_step,
    "search": files.measure_search,
    "bulk": files.measure_bulk_changes,
    "chats": chats.measure_many_chats,
    "long": chats.measure_long_chat,
}
INTERFACES = ["library", "command", "window"]

sys.stdout.reconfigure(line_buffering=True)
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
parser.add_argument("--shrink", type=int, default=1, help="divide the large sizes by this")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the generated files here, for the next run")
args = parser.parse_args()


async def measure_interface(interface: type[Library | CommandLine], context: BenchmarkContext) -> None:
    for part in args.parts:
        os.environ["DESKTOP_AGENT_HOME"] = tempfile.mkdtemp(dir=context.scratch)
        await PARTS[part](interface, context)


with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, FakeOllama() as server:
    server.add("small:3b", "3B")
    os.environ |= {"OLLAMA_HOST": server.host, "DESKTOP_AGENT_MODEL": "ollama/small:3b", "DESKTOP_AGENT_HOME": scratch}
    context = BenchmarkContext(server, Path(scratch), args.keep or Path(scratch), args.shrink)
    if "library" in args.through:
        asyncio.run(measure_interface(Library, context))
    if "command" in args.through:
        asyncio.run(measure_interface(CommandLine, context))
    if "window" in args.through:
        from benchmarks.features.window import Window, run_with_window

        run_with_window(measure_interface(Window, context))
