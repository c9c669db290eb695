"""Time from the command to the window on the screen, packaged beside the checkout. Needs an X screen and xev.

xvfb-run -a uv run python benchmarks/packaged.py [/opt/desktop-agent/desktop-agent]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 9
BUILT = Path(__file__).parents[1] / "dist/.work/linux/opt/desktop-agent/desktop-agent"


def measure_startup(command: list[str], directory: str) -> float:
    env = os.environ | {"DESKTOP_AGENT_HOME": f"{directory}/data", "QT_QPA_PLATFORM": "xcb"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # the first round, which compiles the checkout, is left out
    watch = ["timeout", "60", "stdbuf", "-oL", "xev", "-root", "-event", "substructure"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as events:
        time.sleep(1)
        start = time.perf_counter()
        with subprocess.Popen([*command, "--workspace", directory], env=env, cwd=directory) as app:
            is_shown = any(line.startswith("MapNotify") for line in events.stdout)
            seconds = time.perf_counter() - start
            app.kill()
        events.terminate()
    if not is_shown:
        raise SystemExit(f"{command[0]} opened no window.")
    return seconds


commands = [[sys.executable, "-m", "desktop_agent"], [os.path.abspath(sys.argv[1]) if sys.argv[1:] else str(BUILT)]]
with tempfile.TemporaryDirectory() as scratch:
    rounds = [[measure_startup(command, scratch) for command in commands] for _ in range(ROUNDS + 1)][1:]
source, packaged = map(statistics.median, zip(*rounds, strict=True))
print(f"start-up  checkout {source:.2f} s, packaged {packaged:.2f} s: {packaged / source:.2f} times")
