"""Many chats, and one very long one. The command line lists no chats, and its own long chat is the library's."""

import asyncio
import contextlib
import sqlite3
import time

import psutil

from benchmarks.features.interfaces import BenchmarkContext, CommandLine, measure_seconds, print_ratio
from desktop_agent.api import Data
from tests.support.chats import save_chat

ROUNDS = 7


async def measure_many_chats(interface: type, context: BenchmarkContext) -> None:
    if interface is CommandLine:
        return
    directory = context.create_workspace(10)
    data = Data()
    for chats in (10, 5000 // context.shrink):
        with data._database.transaction():
            for number in range(len(data.sessions.all()), chats):
                turns = [(f"Total column {n} of sheet {number}", f"It comes to {number * n}.") for n in range(3)]
                save_chat(data, f"chat{number}", directory, turns)
        async with interface(directory) as app:
            await _measure_browsing(app, chats, str(data._database.path))
    data.close()


async def _measure_browsing(app, chats: int, database: str) -> None:
    actions = {
        "list": (lambda turn: app.list_chats(), "SELECT * FROM sessions ORDER BY updated DESC"),
        "open one of": (lambda turn: app.open_chat(f"chat{turn}"), "SELECT * FROM entries WHERE session = 'chat1'"),
        "search": (lambda turn: app.search_chats("sheet"), "SELECT rowid FROM said WHERE said MATCH 'sheet'"),
    }

    def run_bare_query(query: str) -> None:
        with contextlib.closing(sqlite3.connect(database)) as db:
            db.execute(query).fetchall()

    for name, (action, query) in actions.items():
        durations = []
        baseline = []
        for turn in range(ROUNDS):
            await asyncio.sleep(0.1)
            baseline.append(measure_seconds(run_bare_query, query))
            start = time.perf_counter()
            assert await action(turn) != 0
            durations.append(time.perf_counter() - start)
        print_ratio(type(app), f"{name} {chats:,} chats", durations, baseline, "bare query")


async def measure_long_chat(interface: type, context: BenchmarkContext) -> None:
    """Questions and edits in turn, all in one chat. Times are medians of ten pairs."""
    if interface is CommandLine:
        return
    pairs = []
    task_count = 1000 // context.shrink
    process = psutil.Process()
    async with interface(context.create_workspace(10)) as app:
        for number in range(2, task_count + 1, 2):
            context.reply_with()
            question = await app.run_task(f"Is note.txt longer than {number} letters?")
            context.reply_with(f"write('note.txt', 'take {number}')")
            pairs.append(
                (question.total_seconds + (await app.run_task(f"Put take {number} in note.txt")).total_seconds) / 2
            )
            if number in (task_count // 5, task_count // 2, task_count):
                print_ratio(interface, f"turn {number:,} of a chat", pairs[-10:], pairs[1:11], "first turns")
                await asyncio.sleep(1.2)  # for work that follows a task to end
                resource_usage = f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_threads()} threads"
                print(
                    f"{interface.__name__:11} after {number:,} tasks: {resource_usage}, {process.num_fds()} open files"
                )
