"""An HTTP proxy that restricts commands to allowed hosts. Its Unix socket is the sandbox's only network access."""

import contextlib
import os
import socket
import tempfile
import threading
from urllib.parse import urlsplit

from desktop_agent.config import network
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.execution.guest.remote import relay
from desktop_agent.workspace.disk import remove_tree

_MAX_HEAD_BYTES = 65_536
_MAX_CONNECTIONS = 128
_IDLE_TIMEOUT_SECONDS = 300
_DROPPED_HEADERS = (b"proxy-", b"connection:", b"host:")


class Proxy:
    def __init__(self, hosts: tuple[str, ...]) -> None:
        self._hosts = hosts
        # Not in the data directory, whose path may be too long for a socket.
        self._directory = tempfile.mkdtemp(prefix="desktop-agent-proxy-")
        self.path = f"{self._directory}/socket"
        self._server = relay.unix_socket()
        self._server.bind(self.path)
        os.chmod(self.path, 0o666)  # for the container's user; the directory's mode excludes others
        self._server.listen(_MAX_CONNECTIONS)
        self._connection_slots = threading.Semaphore(_MAX_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        remove_tree(self._directory)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # it was closed
            while self._connection_slots.acquire():
                threading.Thread(target=self._serve, args=(self._server.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            client.settimeout(_IDLE_TIMEOUT_SECONDS)
            try:
                self._forward(client)
            except (ToolError, SetupError) as error:
                _send_error(client, 403, str(error))
            except ValueError:
                _send_error(client, 400, "Only HTTP and HTTPS requests can pass.")
        self._connection_slots.release()

    def _forward(self, client: socket.socket) -> None:
        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > _MAX_HEAD_BYTES or not (block := client.recv(1 << 14)):
                raise ValueError
            received += block
        head, _, body = received.partition(b"\r\n\r\n")
        request_line, *headers = head.split(b"\r\n")
        method, target, version = request_line.decode("ascii").split(" ")
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if is_tunnel else target)
        if not url.hostname or not (is_tunnel or url.scheme == "http"):
            raise ValueError
        with self._connect(url.hostname, url.port or (443 if is_tunnel else 80)) as server:
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # One request per connection, as the next may be for another host.
                path = url.path or "/"
                if url.query:
                    path += f"?{url.query}"
                start = f"{method} {path} {version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close"
                forwarded_headers = [line for line in headers if not line.lower().startswith(_DROPPED_HEADERS)]
                body = b"\r\n".join([start.encode(), *forwarded_headers, b"", body])
            server.sendall(body)
            relay.join(client, server)

    def _connect(self, host: str, port: int) -> socket.socket:
        network.require_online(host)
        for address in network.resolve_allowed_addresses(self._hosts, host, port):
            with contextlib.suppress(OSError):
                server = socket.create_connection((address, port), 20)
                server.settimeout(_IDLE_TIMEOUT_SECONDS)
                return server
        raise ToolError(f"{host} does not answer on port {port}.")


def _send_error(client: socket.socket, status: int, reason: str) -> None:
    """The reason is in the status line too, which is all that most programs show."""
    text = " ".join(reason.split()).encode("ascii", "replace")
    client.sendall(
        b"HTTP/1.1 %d %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s" % (status, text, len(text), text)
    )
