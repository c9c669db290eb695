"""Starting the window."""

import gc
import logging
import os
import signal
import socket
import sys
from dataclasses import replace
from pathlib import Path

from desktop_agent.config import Config
from desktop_agent.ui.preflight import check_qt

log = logging.getLogger(__name__)


def open_window(config: Config, *, selected_file: Path | None = None) -> int:
    """Run the window, or pass the request to the one that is open. `selected_file` is attached to a new chat."""
    gc.disable()  # start-up creates little garbage, and `run_in_qt` then schedules the collections
    check_qt()
    from PySide6.QtCore import QSocketNotifier, Qt, QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    from desktop_agent.ui.diagnostics.errors import catch_errors
    from desktop_agent.ui.event_loop import run_in_qt
    from desktop_agent.ui.i18n import load_translation
    from desktop_agent.ui.instance import Instance
    from desktop_agent.ui.theme import apply_theme
    from desktop_agent.ui.window import MainWindow

    def on_qt_message(kind: QtMsgType, _context: object, message: str) -> None:
        log.warning("Qt: %s", message)
        if kind == QtMsgType.QtFatalMsg and "platform plugin" in message:
            print(
                "The window cannot reach the screen. Check DISPLAY, or use --task instead.", file=sys.stderr, flush=True
            )
            os._exit(1)

    qInstallMessageHandler(on_qt_message)
    app = QApplication(["desktop-agent"])
    instance = Instance()
    if not instance.claim(selected_file or config.workspace):
        if replace(config, workspace=None) != Config():
            print("The window is open already, with its own options. Quit it first to use these.", file=sys.stderr)
        return 0
    app.setDesktopFileName("desktop-agent")
    app.setQuitOnLastWindowClosed(False)  # running tasks are stopped and saved first
    load_translation(app)
    apply_theme()
    app.styleHints().colorSchemeChanged.connect(lambda: apply_theme())

    async def run_window() -> None:
        window = MainWindow(config)
        window.show()
        # Python handles a signal only when it next runs, so the signal has to wake Qt.
        wakeup_writer, wakeup_reader = socket.socketpair()
        wakeup_writer.settimeout(0)  # non-blocking, as `set_wakeup_fd` requires
        signal.set_wakeup_fd(wakeup_writer.fileno())
        notifier = QSocketNotifier(wakeup_reader.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: wakeup_reader.recv(64))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: window.closed.set())
        window.app_state.chat_opened.connect(
            lambda: window.tasks.start(instance.serve_requests(window, window.bring_to_front)),
            Qt.ConnectionType.SingleShotConnection,
        )
        if selected_file:
            window.app_state.chat_opened.connect(
                lambda: window.bring_to_front(str(selected_file)), Qt.ConnectionType.SingleShotConnection
            )
        with wakeup_writer, wakeup_reader, catch_errors(window, window.tasks):
            await window.run_until_closed()
            notifier.setEnabled(False)
            signal.set_wakeup_fd(-1)

    run_in_qt(app, run_window())
    instance.release()
    return 0
