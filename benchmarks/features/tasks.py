"""The fixed cost that every task pays, and that of each step."""

import json
import subprocess
import sys

from pydantic_monty import Monty

from benchmarks.features.interfaces import BenchmarkContext, CommandLine, measure_seconds, print_ratio

ROUNDS = 7
STEPS = 10
BARE = """
import http.client
for body in bodies:
    connection = http.client.HTTPConnection(host)
    connection.request("POST", "/api/chat", body)
    connection.getresponse().read()
    connection.close()
"""


def measure_bare_requests(interface: type, context: BenchmarkContext) -> float:
    """The last task's requests to the model, sent again by plain Python: in a new process, if the task had one."""
    bodies = [json.dumps(body) for path, body, _ in context.server.requests if path == "/api/chat"]
    if interface is not CommandLine:
        return measure_seconds(exec, BARE, {"host": context.server.host, "bodies": bodies})
    code = f"import sys; host, *bodies = sys.argv[1:]{BARE}"
    return measure_seconds(subprocess.run, [sys.executable, "-c", code, context.server.host, *bodies], check=True)


async def measure_trivial_tasks(interface: type, context: BenchmarkContext) -> None:
    """In a new chat each time. The first round, which loads modules, is left out."""
    tasks = {
        "question": ("What does note.txt say?",),
        "edit": ("Add bye to note.txt", "append('note.txt', 'bye')"),
        "table": ("Put the total of rent.csv in note.txt", "write('note.txt', total('rent.csv', 'paid'))"),
    }
    for files in (10, 100_000 // context.shrink):
        (context.create_workspace(files) / "rent.csv").write_text("month,paid\nMay,700\nJune,720\n")
        async with interface(context.create_workspace(files)) as app:
            for name, (request, *scripts) in tasks.items():
                durations = []
                baseline = []
                for _ in range(ROUNDS + 1):
                    await app.new_chat()
                    context.reply_with(*scripts)
                    durations.append(await app.run_task(request))
                    baseline.append(measure_bare_requests(interface, context))
                if not scripts:
                    first = [timing.first_token_seconds for timing in durations[1:]]
                    print_ratio(interface, f"first token, {files:,} files", first, baseline[1:], "bare requests")
                total_seconds = [timing.total_seconds for timing in durations[1:]]
                print_ratio(interface, f"{name}, {files:,} files", total_seconds, baseline[1:], "bare requests")


async def measure_script_step(interface: type, context: BenchmarkContext) -> None:
    """What ten more steps add to a task of one."""

    def run_bare_script() -> None:
        with Monty() as pool, pool.checkout() as session:
            session.feed_run("1")

    for files in (10, 100_000 // context.shrink):
        durations = []
        baseline = []
        async with interface(context.create_workspace(files)) as app:
            for _ in range(ROUNDS):
                timing = []
                for steps in (1, 1 + STEPS):
                    await app.new_chat()
                    context.reply_with(*(f"print({number})" for number in range(steps)))
                    timing.append((await app.run_task("Count")).total_seconds)
                durations.append((timing[1] - timing[0]) / STEPS)
                baseline.append(measure_bare_requests(object, context) / (3 + STEPS) + measure_seconds(run_bare_script))
        print_ratio(interface, f"script step, {files:,} files", durations, baseline, "bare request and interpreter")
