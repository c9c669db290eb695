"""Run a command whose only network access is the app's proxy. Usage: relay.py SOCKET COMMAND..."""

import contextlib
import os
import socket
import subprocess
import sys
import threading


def unix_socket() -> socket.socket:
    if sys.platform == "win32":
        raise OSError("Windows has no socket files")
    return socket.socket(socket.AF_UNIX)


def join(first: socket.socket, second: socket.socket) -> None:
    """Copy data in both directions until both have closed."""
    reverse_thread = threading.Thread(target=_copy_stream, args=(second, first), daemon=True)
    reverse_thread.start()
    _copy_stream(first, second)
    reverse_thread.join()


def _copy_stream(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while block := source.recv(1 << 16):
            target.sendall(block)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _relay(client: socket.socket, path: str) -> None:
    with client, unix_socket() as proxy, contextlib.suppress(OSError):
        proxy.connect(path)
        join(client, proxy)


def _serve(server: socket.socket, path: str) -> None:
    while True:
        threading.Thread(target=_relay, args=(server.accept()[0], path), daemon=True).start()


def main() -> None:
    threading.stack_size(1 << 18)  # stacks count against the memory limit
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=_serve, args=(server, sys.argv[1]), daemon=True).start()
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    proxies = dict.fromkeys(names, f"http://127.0.0.1:{server.getsockname()[1]}")
    status = subprocess.call(sys.argv[2:], env={**os.environ, **proxies, "NODE_USE_ENV_PROXY": "1"})
    os._exit(128 - status if status < 0 else status)


if __name__ == "__main__":
    main()
