"""A model in Ollama: its lookup, its profile, and recovery when its server is gone or stalled."""

import asyncio
import contextlib
import logging
import secrets
from dataclasses import dataclass, replace

from desktop_agent.config import network
from desktop_agent.core.errors import BadReplyError, ModelError, SetupError
from desktop_agent.core.messages import Json, Message, ModelCapabilities, OnChunk, Prompt, Reply
from desktop_agent.core.model_names import OLLAMA_CLOUD
from desktop_agent.models import urls
from desktop_agent.models.ollama import catalogue, hardware, probe
from desktop_agent.models.ollama.chat_request import build_request
from desktop_agent.models.ollama.chat_response import ReplyBuilder
from desktop_agent.models.ollama.connection import Connection, ServerUnreachableError
from desktop_agent.models.ollama.metadata import read_metadata
from desktop_agent.models.ollama.profiles import NATIVE_TOOLS_TASK, ModelProfile, ProfileStore, Speed, parse_speed
from desktop_agent.models.ollama.server import find_server, stop_managed_server
from desktop_agent.models.ollama.stalls import StallError

log = logging.getLogger(__name__)

DEFAULT_REPLY_TIMEOUT = 1800
_DEFAULT_CONTEXT = 8192
_LARGE_CONTEXT = 16384
_MAX_CONTEXT = 65536
_MIN_MEASURED_INPUT_TOKENS = 64
_MIN_MEASURED_OUTPUT_TOKENS = 12


@dataclass
class _ModelState:
    connection: Connection
    store: ProfileStore
    profile: ModelProfile
    has_large_memory: bool
    max_context: int
    context_size: int
    is_capable: bool | None = None  # None until it is decided; constant afterwards, so that prompts stay append-only


class OllamaModel:
    def __init__(
        self,
        name: str | None,
        host: str | None,
        context_size: int | None,
        timeout: float | None,
        *,
        may_be_remote: bool = True,
    ) -> None:
        self._name = name
        self._host = host
        self._fixed_context = context_size
        self._timeout_seconds = timeout or DEFAULT_REPLY_TIMEOUT
        self._may_be_remote = may_be_remote
        self._state: _ModelState | None = None
        self._is_stale = False
        self._has_stalled = False

    async def prepare(self) -> ModelCapabilities:
        state = await self._get_state()
        if state.is_capable is None:
            await self._choose_strategy(state)
        return _describe_model(state)

    def widen(self) -> int | None:
        state = self._state
        if state is None or state.context_size >= state.max_context:
            return None
        state.context_size = min(state.context_size * 2, state.max_context)
        return state.context_size

    async def reply(self, prompt: Prompt, on_chunk: OnChunk) -> Reply:
        await self.prepare()
        reply, _ = await self._send_with_recovery(prompt, on_chunk)
        return reply

    async def measure_speed(self) -> ModelProfile:
        """Measure both speeds with a prompt that no cache holds. This replaces the server's prompt cache."""
        await self.prepare()
        state = await self._get_state()
        messages = [Message("user", f"{secrets.token_hex(2)} {probe.MEASUREMENT_TEXT}")]
        prompt = Prompt(messages, max_tokens=16, think=False)
        _, final_chunk = await self._send_with_recovery(prompt, _discard_chunk, is_probe=True)
        speed = parse_speed(final_chunk, min_input_tokens=1, min_output_tokens=2)
        state.profile = await asyncio.to_thread(state.store.add_measurement, speed)
        return state.profile

    async def _get_state(self) -> _ModelState:
        if self._state is None or self._is_stale:
            fresh = await asyncio.to_thread(self._look_up_model)
            self._is_stale = False
            if self._state and self._state.store.path == fresh.store.path:
                self._state.connection = fresh.connection
            else:
                self._state = fresh
        state = self._state
        connection = state.connection
        if connection.model.is_remote or not urls.is_loopback(connection.server.url):  # Offline may have been enabled
            subject = f"{connection.model.name} runs {_describe_location(connection)}, so it"
            await asyncio.to_thread(network.require_online, subject)
        return state

    def _look_up_model(self) -> _ModelState:
        server = find_server(self._host)
        model = read_metadata(server, self._name or catalogue.choose_default_model(server))
        if model.is_remote and not self._may_be_remote:
            raise SetupError(
                f"A .env file chose {model.name}, which runs in {OLLAMA_CLOUD}. To use it, choose it yourself."
            )
        store = ProfileStore(server.url, model.installed or catalogue.InstalledModel(model.name, 0, 0, model.is_remote))
        has_large_memory = model.is_remote or catalogue.get_total_memory() > hardware.LARGE_MEMORY_BYTES
        context_limit = self._fixed_context or (_MAX_CONTEXT if has_large_memory else _LARGE_CONTEXT)
        max_context = min(model.trained_context, context_limit)
        context_size = min(max_context, self._fixed_context or _DEFAULT_CONTEXT)
        connection = Connection(server, model, self._timeout_seconds)
        return _ModelState(connection, store, store.load(), has_large_memory, max_context, context_size)

    async def _choose_strategy(self, state: _ModelState) -> None:
        model = state.connection.model
        has_tools = "tools" in model.capabilities
        if has_tools and not model.is_remote and _needs_probe(state.profile):
            await self._run_probe(state)
        state.is_capable = has_tools and (model.is_remote or state.profile.is_capable)
        if state.is_capable and state.has_large_memory:
            state.context_size = max(state.context_size, min(state.max_context, _LARGE_CONTEXT))

    async def _run_probe(self, state: _ModelState) -> None:
        from filelock import AsyncFileLock

        async def is_on_gpu() -> bool:
            loaded = await state.connection.get_loaded_model()
            return loaded is not None and loaded.is_on_gpu

        async def send(prompt: Prompt) -> tuple[Reply, Json]:
            return await self._send_with_recovery(prompt, _discard_chunk, is_probe=True)

        async with AsyncFileLock(state.store.path.with_suffix(".lock")):  # concurrent chats wait for one probe
            state.profile = await asyncio.to_thread(state.store.load)
            if not _needs_probe(state.profile):
                return
            # A loaded model may hold a cached prompt. Only on a GPU, and only if this app has never measured the
            # model, is that cache both cheap and certain to be replaced by the first request anyway.
            loaded = await state.connection.get_loaded_model()
            if loaded and not (loaded.is_on_gpu and state.profile.speed == Speed()):
                return
            with contextlib.suppress(BadReplyError):  # the first real request retries, and reports the error
                state.profile = await probe.run_probe(send, state.profile, is_on_gpu)
                await asyncio.to_thread(state.store.save, state.profile)

    async def _send_with_recovery(
        self, prompt: Prompt, on_chunk: OnChunk, *, is_probe: bool = False
    ) -> tuple[Reply, Json]:
        builder = ReplyBuilder(prompt, on_chunk)
        try:
            return await self._send(prompt, builder, is_probe=is_probe)
        except ServerUnreachableError:
            pass  # the next lookup starts the managed server again, or raises an error with the remedy
        except StallError as error:
            await self._recover_from_stall()
            if builder.has_emitted_text:  # the caller must discard that text before it retries
                raise BadReplyError(self._describe_stall()) from error
        try:
            return await self._send(prompt, ReplyBuilder(prompt, on_chunk), is_probe=is_probe)
        except StallError as error:
            raise ModelError(self._describe_stall()) from error

    async def _send(self, prompt: Prompt, builder: ReplyBuilder, *, is_probe: bool) -> tuple[Reply, Json]:
        state = await self._get_state()
        connection = state.connection
        request = await asyncio.to_thread(build_request, prompt, connection.model, state.context_size)
        # After a stall no deadline is derived from the speeds, so a prompt that was only slow is not cancelled twice.
        speed = Speed() if self._has_stalled else state.profile.speed
        try:
            was_cold = await connection.stream_chat(request, builder.add_chunk, speed)
        except ServerUnreachableError, SetupError:
            self._is_stale = True
            raise
        self._has_stalled = False
        reply = builder.build_reply()
        model = connection.model
        if model.is_remote:
            return replace(reply, state=reply.state | {"cloud": OLLAMA_CLOUD}), builder.final_chunk
        if builder.has_thinking and "thinking" in model.capabilities:
            connection.model = replace(model, always_thinks=True)
        if not is_probe:
            await _record_speed(state, builder.final_chunk, was_cold=was_cold)
        return reply, builder.final_chunk

    async def _recover_from_stall(self) -> None:
        assert self._state
        connection = self._state.connection
        log.warning("Ollama at %s stalled on %s", connection.server.url, connection.model.name)
        self._has_stalled = True
        if connection.server.is_managed:
            await asyncio.to_thread(stop_managed_server, connection.server)
            self._is_stale = True
        elif not await connection.unload_model():
            raise ModelError(self._describe_stall())

    def _describe_stall(self) -> str:
        assert self._state
        server = self._state.connection.server
        if server.is_managed:
            return "Ollama stopped making progress, even after a restart. Close other programs, or use a smaller model."
        return f"Ollama at {server.url} has stopped making progress. Quit Ollama and start it again, then try again."


def _needs_probe(profile: ModelProfile) -> bool:
    return profile.passed_probe is None and not profile.speed.is_too_slow(*NATIVE_TOOLS_TASK)


async def _record_speed(state: _ModelState, final_chunk: Json, *, was_cold: bool) -> None:
    speed = parse_speed(
        final_chunk, min_input_tokens=_MIN_MEASURED_INPUT_TOKENS, min_output_tokens=_MIN_MEASURED_OUTPUT_TOKENS
    )
    if not was_cold:
        speed = replace(speed, read=None)
    if speed != Speed():
        state.profile = await asyncio.to_thread(state.store.add_measurement, speed)


def _describe_model(state: _ModelState) -> ModelCapabilities:
    model = state.connection.model
    return ModelCapabilities(
        name=model.name,
        capable=bool(state.is_capable),
        context_size=state.context_size,
        location=_describe_location(state.connection),
        sees="vision" in model.capabilities,
        cloud=OLLAMA_CLOUD if model.is_remote else "",
        splits_spaces=model.splits_spaces,
        on_other_host=not urls.is_loopback(state.connection.server.url),
        read_speed=state.profile.speed.read,
        write_speed=state.profile.speed.write,
    )


def _describe_location(connection: Connection) -> str:
    if connection.model.is_remote:
        return f"in {OLLAMA_CLOUD}"
    url = connection.server.url
    return "on this computer" if urls.is_loopback(url) else f"on the server {url}"


def _discard_chunk(kind: str, text: str) -> None:
    pass
