"""The single-instance lock of a data directory. A second process activates the window of the first."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject

from desktop_agent.config import get_data_directory
from desktop_agent.core.errors import SetupError

_HANDOVER_TIMEOUT_SECONDS = 15  # for the first process to finish starting or closing


class Instance:
    def __init__(self) -> None:
        self._lock = QLockFile(str(get_data_directory() / "window.lock"))
        # With 0, a crash whose process id is used again would lock the window out. Qt never takes a lock that is held.
        self._lock.setStaleLockTime(1)
        self._name = f"desktop-agent-{hashlib.sha256(bytes(get_data_directory())).hexdigest()[:16]}"

    def claim(self, path: str | Path | None) -> bool:
        """Return whether the lock was acquired. Otherwise `path` was sent to the running instance."""
        deadline = time.monotonic() + _HANDOVER_TIMEOUT_SECONDS
        while not self._lock.tryLock(0):
            if self._lock.error() != QLockFile.LockError.LockFailedError:
                raise SetupError(
                    f"Cannot write to {get_data_directory()}. Check its permissions and the disk's free space."
                )
            if self._send_request(str(Path(path).expanduser().absolute()) if path else ""):
                return False
            if time.monotonic() > deadline:
                raise SetupError("Desktop Agent is open already, but does not answer. Close it, then start it again.")
            time.sleep(0.1)
        return True

    async def serve_requests(self, parent: QObject, on_request: Callable[[str], object]) -> None:
        """Call `on_request` with the path that each later process sends, until cancelled."""
        await asyncio.to_thread(import_module, "PySide6.QtNetwork")
        from PySide6.QtNetwork import QLocalServer

        def accept() -> None:
            connection = server.nextPendingConnection()
            connection.readyRead.connect(
                lambda: connection.canReadLine() and on_request(json.loads(connection.readLine().toStdString()))
            )
            connection.disconnected.connect(connection.deleteLater)

        server = QLocalServer(parent)
        server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        server.newConnection.connect(accept)
        QLocalServer.removeServer(self._name)  # left by a crash
        server.listen(self._name)
        try:
            await asyncio.Future()
        finally:
            server.close()

    def release(self) -> None:
        self._lock.unlock()

    def _send_request(self, path: str) -> bool:
        from PySide6.QtNetwork import QLocalSocket

        connection = QLocalSocket()
        connection.connectToServer(self._name)
        if not connection.waitForConnected(1000):
            return False
        connection.write(json.dumps(path).encode() + b"\n")
        return connection.waitForBytesWritten(1000)
