import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from desktop_agent.config import network
from tests.models.conftest import memory_keyring  # noqa: F401 (a fixture)


class Site:
    """A web server on loopback. `pages` maps a path to (status, headers, body), or to a function of the handler."""

    def __init__(self, tls=None):
        self.pages = {}
        self.requests = []
        self.headers = []
        self.closing = threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(self.path)
                site.headers.append(self.headers)
                page = site.pages.get(self.path.partition("?")[0], (404, {}, b""))
                try:
                    page(self) if callable(page) else self.answer(*page)
                except OSError:
                    return

            do_POST = do_GET

            def answer(self, status, headers, body=None):
                self.send_response(status)
                for name, value in ({} if body is None else {"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        self._scheme = "https" if tls else "http"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, path="/", host="shop.test"):
        return f"{self._scheme}://{host}:{self.port}{path}"

    def serve(self, path, body, kind="text/html; charset=utf-8", **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = 200, {"Content-Type": kind, **named}, body.encode() if isinstance(body, str) else body
        return self.url(path)

    def redirect(self, path, target):
        self.pages[path] = 302, {"Location": target}, b""
        return self.url(path)

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()


@pytest.fixture
def lookups(monkeypatch):
    """Every name is this computer, so no test can reach another. Those in .test count as public."""
    names = []
    real = socket.getaddrinfo
    is_public = network.is_public
    latest = [""]

    def resolve(host, port, *args, **keywords):
        names.append(name := host.decode() if isinstance(host, bytes) else host)
        latest[0] = name
        return real("127.0.0.1", port, *args, **keywords)

    check_host = network.check_host

    def check_resolution(*args, **keywords):
        latest[0] = ""
        return check_host(*args, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(network, "is_public", lambda address: latest[0].endswith(".test") or is_public(address))
    monkeypatch.setattr(network, "check_host", check_resolution)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "brave_api_key"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return names


@pytest.fixture
def sites(lookups):
    servers = []

    def create_site(tls=None):
        servers.append(Site(tls))
        return servers[-1]

    yield create_site
    for server in servers:
        server.close()


@pytest.fixture
def site(sites):
    return sites()


class QueuedApprover:
    """Returns `answers` in order, and then refuses."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return self.answers.pop(0) if self.answers else False


def get_tool_results(agent, task="Go"):
    """Return the result of each call of one task."""
    return [event.content for event in agent.stream(task) if type(event).__name__ == "ToolResultEvent"]


def get_notices(agent, task="Go"):
    return [event.content for event in agent.stream(task) if getattr(event, "kind", "") == "notice"]
