"""Run the walkthrough in the real window, offline. It prints scores and seconds, and saves screenshots.

QT_SCALE_FACTOR=1.5 xvfb-run -a -s "-screen 0 2400x1600x24" uv run python -m benchmarks.walkthrough \\
    --model NAME --home DATA_DIRECTORY --output SCREENSHOT_DIRECTORY

The data directory caches replies and OCR results, so a second run with the same seed is faster.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from PySide6.QtWidgets import QApplication

from benchmarks.walkthrough.driver import WindowDriver, wait_until
from benchmarks.walkthrough.steps import Walkthrough
from desktop_agent import config
from desktop_agent.core.messages import Model
from desktop_agent.ui.event_loop import run_in_qt
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.window import MainWindow

WINDOW_SIZE = (1360, 880)


def run_walkthrough(walkthrough: Walkthrough, model: str | Model, output_directory: Path, timeout: float) -> None:
    async def run_window() -> None:
        window = MainWindow(config.Config(model=model, workspace=walkthrough.workspace))
        window.resize(*WINDOW_SIZE)
        window.show()
        lifetime = asyncio.ensure_future(window.run_until_closed())
        try:
            await wait_until(lambda: window.app_state.status_items, timeout)
            await walkthrough.run_steps(WindowDriver(window, output_directory), timeout)
        finally:
            window.closed.set()
            await lifetime

    output_directory.mkdir(parents=True, exist_ok=True)
    config.save_settings(offline=True, notifications=False)
    app = QApplication([])
    app.setQuitOnLastWindowClosed(False)
    apply_theme("light")
    run_in_qt(app, run_window())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--home", required=True, help="the app's data directory; Offline is turned on in it")
    parser.add_argument("--output", required=True, type=Path, help="the directory for the screenshots")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=1800, help="the seconds after which a step is stopped")
    arguments = parser.parse_args()
    os.environ["DESKTOP_AGENT_HOME"] = arguments.home
    with tempfile.TemporaryDirectory() as directory:
        walkthrough = Walkthrough(Path(directory, "Documents"), arguments.seed)
        run_walkthrough(walkthrough, arguments.model, arguments.output, arguments.timeout)


if __name__ == "__main__":
    main()
