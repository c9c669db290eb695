"""Modal speaks gRPC, so the calls that would leave this computer are replaced. Images and policies stay real.

Each replacement takes its arguments through the real signature, and fails if the SDK has no such member.
"""

import asyncio
import functools
import inspect
import queue
import threading
from annotationlib import Format
from types import SimpleNamespace

import modal
from modal.container_process import ContainerProcess
from modal.io_streams import StreamReader
from modal.sandbox._filesystem import _SandboxFilesystem

from tests.places.cloud.machines import KEY, Account

TOKEN_ID = "id-of-the-test-token"


def with_signature_of(real):
    """The function gets those arguments that it names, as the real one would have understood them."""
    signature = inspect.signature(real, annotation_format=Format.STRING)  # some cannot be evaluated
    expected = [item for name, item in signature.parameters.items() if name not in ("self", "cls")]

    def decorate(function):
        names = list(inspect.signature(function).parameters)[1:]
        assert set(names) <= set(signature.parameters), f"{real} has changed"

        @functools.wraps(function)
        def call_with_signature_check(self, *args, **keywords):
            bound_arguments = signature.replace(parameters=expected).bind(*args, **keywords)
            assert set(bound_arguments.arguments) <= set(names), (
                f"the fake ignores {set(bound_arguments.arguments) - set(names)}"
            )
            bound_arguments.apply_defaults()
            return function(self, *(bound_arguments.arguments[name] for name in names))

        return call_with_signature_check

    return decorate


def verified_against(real):
    def check(fake):
        missing = [name for name in vars(fake) if not name.startswith("_") and not hasattr(real, name)]
        assert not missing, f"{real} has no {missing}"
        return fake

    return check


@verified_against(modal.Client)
class Client:
    def __init__(self, credentials):
        self._credentials = credentials
        self._closed = False

    @with_signature_of(modal.Client.close)
    def close(self):
        self._closed = True

    def _check(self):
        if self._closed:
            raise modal.exception.ClientClosed
        if self._credentials != (TOKEN_ID, KEY):
            raise modal.exception.AuthError("Token not found")


@verified_against(StreamReader)
class Stream:
    def __init__(self):
        self._chunks = queue.SimpleQueue()

    def __iter__(self):
        return iter(self._chunks.get, None)

    @with_signature_of(StreamReader.read)
    def read(self):
        return b"".join(self)


@verified_against(ContainerProcess)
class Process:
    stdout = stderr = None

    def __init__(self, events, timeout):
        self.stdout = Stream()
        self.stderr = Stream()
        self._status = 137
        self._thread = threading.Thread(target=asyncio.run, args=[self._follow(events, timeout)], daemon=True)
        self._thread.start()

    async def _follow(self, events, timeout):
        try:
            async with asyncio.timeout(timeout):
                async for kind, value in events:
                    if kind == "exit":
                        self._status = value
                    else:
                        getattr(self, kind)._chunks.put(value)
        except TimeoutError:
            self._status = -1
        finally:
            self.stdout._chunks.put(None)
            self.stderr._chunks.put(None)

    @with_signature_of(ContainerProcess.wait)
    def wait(self):
        self._thread.join()
        return self._status


@verified_against(_SandboxFilesystem)
class Files:
    def __init__(self, machine):
        self._machine = machine

    @with_signature_of(_SandboxFilesystem.write_bytes)
    def write_bytes(self, data, remote_path):
        self._machine.write(remote_path, data)

    @with_signature_of(_SandboxFilesystem.read_bytes)
    def read_bytes(self, remote_path):
        try:
            return self._machine.read(remote_path)
        except FileNotFoundError:
            raise modal.exception.SandboxFilesystemNotFoundError(remote_path) from None


@verified_against(modal.Sandbox)
class Sandbox:
    object_id = None

    def __init__(self, machine, client):
        self.object_id = machine.id
        self._machine = machine
        self._client = client

    def _require_alive(self):
        self._client._check()
        if not self._machine.alive:
            raise modal.exception.NotFoundError("The Sandbox has already shut down.")
        return self._machine

    @property
    def filesystem(self):
        return Files(self._require_alive())

    @with_signature_of(modal.Sandbox.exec)
    def exec(self, args, timeout, text):
        assert not text and isinstance(timeout, int) and sum(map(len, args)) < 1 << 16
        return Process(self._require_alive().run(args), timeout)

    @with_signature_of(modal.Sandbox.set_outbound_policy)
    def set_outbound_policy(self, outbound_policy):
        self._require_alive().reach = parse_network_policy(outbound_policy)

    @with_signature_of(modal.Sandbox.get_tags)
    def get_tags(self):
        return self._machine.labels

    @with_signature_of(modal.Sandbox.poll)
    def poll(self):
        return None if self._machine.alive else 137

    @with_signature_of(modal.Sandbox.terminate)
    def terminate(self):
        self._client._check()
        self._machine.end()


class FakeModal(Account):
    def get_variables(self):
        # The address is where a call that is not replaced would go, and nothing listens there.
        return {"MODAL_TOKEN_ID": TOKEN_ID, "MODAL_TOKEN_SECRET": KEY, "MODAL_SERVER_URL": "http://127.0.0.1:9"}

    def install(self, monkeypatch):
        super().install(monkeypatch)
        monkeypatch.setattr(modal.Client, "from_credentials", self.from_credentials)
        monkeypatch.setattr(modal.App, "lookup", self.lookup)
        for name in ("create", "list", "from_id"):
            monkeypatch.setattr(modal.Sandbox, name, getattr(self, name))

    @with_signature_of(modal.Client.from_credentials)
    def from_credentials(self, token_id, token_secret):
        return Client((token_id, token_secret))

    @with_signature_of(modal.App.lookup)
    def lookup(self, name, client, create_if_missing):
        client._check()
        assert create_if_missing
        return SimpleNamespace(app_id=name)

    @with_signature_of(modal.Sandbox.create)
    def create(self, args, app, client, image, tags, timeout, cpu, memory, gpu, outbound_policy):
        client._check()
        assert isinstance(image, modal.Image) and timeout <= 24 * 3600
        if self.refusal:
            raise modal.exception.ResourceExhaustedError(self.refusal)
        allowed = parse_network_policy(outbound_policy)
        machine = self.add(tags, main=args, app=app.app_id, cpu=cpu, memory=memory, gpu=gpu)
        machine.reach = allowed
        return Sandbox(machine, client)

    @with_signature_of(modal.Sandbox.list)
    def list(self, app_id, client):
        client._check()
        return (Sandbox(machine, client) for machine in self.running)

    @with_signature_of(modal.Sandbox.from_id)
    def from_id(self, sandbox_id, client):
        return Sandbox(self.machines[sandbox_id], client)


def parse_network_policy(policy):
    inner = modal._utils.async_utils.synchronizer._translate_in(policy)
    inner._validate()
    *allowed, last = inner._routes
    return tuple(host for route in allowed for host in (*route._domains, *route._cidrs)) if last._block else "all"
