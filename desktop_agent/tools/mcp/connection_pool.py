"""The running servers of this process. Chats share them, and they stop when the last such chat closes."""

import atexit
import threading
import weakref
from collections.abc import Callable, Iterable

from desktop_agent.tools.mcp import server_store
from desktop_agent.tools.mcp.connection import Connection
from desktop_agent.tools.mcp.entries import Server

_lock = threading.Lock()
_connections: dict[str, Connection] = {}  # by `Server.launch`; a stopped one is kept for its log
_replaced_connections: weakref.WeakSet[Connection] = weakref.WeakSet()  # a thread keeps one alive during its shutdown
_owners: set[object] = set()


def get_connection(server: Server) -> Connection | None:
    return _connections.get(server.launch)


def start(server: Server) -> Connection:
    """Return the live connection to `server`, starting one if needed."""
    with _lock:
        connection = get_connection(server)
        if connection and connection.is_alive:
            return connection
        if connection:
            _replaced_connections.add(connection)
        _connections[server.launch] = Connection(server)
        return _connections[server.launch]


def stop_obsolete_servers() -> None:
    """Stop the servers that were disabled, changed or removed, and wait for them."""
    _stop_all_except(lambda: server_store.load_servers()[0].values())


def _stop_all_except(servers: Callable[[], Iterable[Server]]) -> None:
    with _lock:
        enabled = {server.launch for server in servers() if not server.disabled}
        obsolete = [_connections.pop(launch) for launch in list(_connections) if launch not in enabled]
        obsolete += _replaced_connections
    for connection in obsolete:
        connection.stop()
    for connection in obsolete:
        connection.join()


def acquire(owner: object) -> None:
    _owners.add(owner)


def release(owner: object, *, stop: bool = True) -> None:
    if owner in _owners:
        _owners.discard(owner)
        if stop and not _owners:
            _stop_all_except(tuple)


atexit.register(_stop_all_except, tuple)
