"""What every fake for a cloud has: throwaway machines that really run commands, and an account that holds them."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

PATH = "/usr/local/bin:/usr/bin:/bin"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
KEY = "key-of-the-test-account"
TOKEN = "token-of-one-sandbox"
TIMESTAMP = "2099-01-01T00:00:00Z"
PARENT = ThreadPoolExecutor(1)  # a machine dies with the thread that started it


class Machine:
    """An empty root with this computer's programs, its own processes and no network. It ends when `main` does."""

    def __init__(self, labels, main=("sleep", "infinity"), **asked):
        self.id = uuid.uuid4().hex[:14]
        self.labels = dict(labels)
        self.asked = asked
        self.reach = "all"  # the network policy: "all", or the hosts allowed
        self.commands = []  # each argument list, with the policy under which it started
        self._timer = None
        binds = [part for path in SYSTEM for part in ("--ro-bind-try", path, path)]
        flags = "--unshare-all --uid 0 --gid 0 --die-with-parent --proc /proc --dev /dev --dir /tmp --dir /root"
        read, write = os.pipe()
        self._outer = PARENT.submit(
            subprocess.Popen,
            ["bwrap", *flags.split(), *binds, "--info-fd", str(write), "sh", "-c", 'echo; exec "$@"', "sh", *main],
            pass_fds=[write],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
        ).result()
        os.close(write)
        with open(read) as info, self._outer.stdout as ready:
            self._pid = json.load(info)["child-pid"]
            assert ready.readline(), "the machine did not start"

    @property
    def alive(self):
        return self._outer.poll() is None

    def expire_in(self, seconds):
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, self.end)
        self._timer.daemon = True
        self._timer.start()

    def end(self):
        if self._timer:
            self._timer.cancel()
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self._outer.wait()

    def _build_nsenter_argv(self, argv, env=None):
        variables = [f"{name}={value}" for name, value in ({"PATH": PATH, "HOME": "/root"} | (env or {})).items()]
        enter = ["nsenter", "-t", str(self._pid), "-U", "-m", "-p", "-n", "-r", "-w", "--preserve-credentials"]
        assert self.alive, "its process number may be another's by now"
        return [*enter, "env", "-i", *variables, *argv]

    async def run(self, argv, env=None, stdin=b""):
        """Yields ("stdout" or "stderr", bytes) and at last ("exit", status), unless the machine dies first."""
        self.commands.append((list(argv), self.reach))
        events = asyncio.Queue()
        loop = asyncio.get_running_loop()
        pipe = subprocess.PIPE
        child = subprocess.Popen(self._build_nsenter_argv(argv, env), stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

        def emit_event(*event):
            with contextlib.suppress(RuntimeError):  # nobody listens any more
                loop.call_soon_threadsafe(events.put_nowait, event)

        def relay(name):
            with getattr(child, name) as stream:
                while chunk := stream.read(65536):
                    emit_event(name, chunk)

        def monitor_process():
            relays = [threading.Thread(target=relay, args=[name], daemon=True) for name in ("stdout", "stderr")]
            for thread in relays:
                thread.start()
            with contextlib.suppress(BrokenPipeError), child.stdin:
                child.stdin.write(stdin)
            for thread in relays:
                thread.join()
            status = child.wait()
            if status == -signal.SIGKILL:  # perhaps with the whole machine
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._outer.wait(2)
            emit_event("exit", 128 - status if status < 0 else status)

        threading.Thread(target=monitor_process, daemon=True).start()
        while (event := await events.get())[0] != "exit":
            yield event
        if self.alive:
            yield event

    def _get_host_path(self, path):
        assert path.startswith("/") and ".." not in path.split("/") and self.alive
        return f"/proc/{self._pid}/root{path}"

    def write(self, path, data):
        os.makedirs(os.path.dirname(self._get_host_path(path)), exist_ok=True)
        with open(self._get_host_path(path), "wb") as file:
            file.write(data)

    def read(self, path):
        with open(self._get_host_path(path), "rb") as file:
            return file.read()


class Account:
    def __init__(self):
        self.machines = {}
        self.is_slow = False  # whether new machines stay short of having started
        self.refusal = None  # the reason for which no more machines are made

    def install(self, monkeypatch):
        for name, value in self.get_variables().items():
            monkeypatch.setenv(name, value)

    def add(self, labels, **asked):
        machine = Machine(labels, **asked)
        self.machines[machine.id] = machine
        return machine

    @property
    def running(self):
        return [machine for machine in self.machines.values() if machine.alive]

    def close(self):
        for machine in self.machines.values():
            machine.end()


class Service(Account):
    """An account behind HTTP on loopback. A subclass gives `routes`, `is_authorized`, `problem` and `variables`."""

    def __init__(self):
        super().__init__()
        self.requests = 0

        @web.middleware
        async def check_request(request, handler):
            self.requests += 1
            if not self.is_authorized(request):
                raise self.build_error_response(web.HTTPUnauthorized, "invalid key")
            return await handler(request)

        application = web.Application(middlewares=[check_request], client_max_size=1 << 30)
        application.add_routes(self.routes())
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._await(self._runner.setup())
        self._await(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def machine(self, request):
        machine = self.machines.get(request.match_info["id"])
        if not (machine and machine.alive):
            raise self.build_error_response(web.HTTPNotFound, "sandbox not found")
        return machine

    def close(self):
        super().close()
        if not self._loop.is_closed():
            self._await(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


def build_http_error(kind, **body):
    return kind(text=json.dumps(body), content_type="application/json")


async def read_upload(request):
    """The bytes of a request that holds one file, bare or in a form."""
    if request.content_type != "multipart/form-data":
        return await request.read()
    return bytes(await (await (await request.multipart()).next()).read())
