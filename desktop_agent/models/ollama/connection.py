"""Streams chat requests to one model. Plain HTTP, because the client library cannot send `truncate` or `shift`."""

import asyncio
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING

from desktop_agent.core import model_names
from desktop_agent.core.errors import BadReplyError, ContextFullError, ModelError, NoToolSupportError
from desktop_agent.core.messages import Json
from desktop_agent.models import urls
from desktop_agent.models.ollama import catalogue
from desktop_agent.models.ollama.chat_response import TRUNCATED_REPLY_MESSAGE
from desktop_agent.models.ollama.metadata import ModelMetadata
from desktop_agent.models.ollama.profiles import Speed
from desktop_agent.models.ollama.server import Server
from desktop_agent.models.ollama.stalls import StallMonitor, Workload

if TYPE_CHECKING:
    import httpx

_CONTROL_TIMEOUT_SECONDS = 10
_UNLOAD_POLL_SECONDS = 0.1
_SLOW_DISK_BYTES_PER_SECOND = 20e6
_MIN_BYTES_PER_TOKEN = 3
_GPU_RESIDENT_FRACTION = 0.5


class ServerUnreachableError(ModelError):
    """A server that was found earlier refuses connections."""


@dataclass(frozen=True)
class LoadedModel:
    gpu_fraction: float
    context_size: int | None

    @property
    def is_on_gpu(self) -> bool:
        return self.gpu_fraction >= _GPU_RESIDENT_FRACTION


class Connection:
    def __init__(self, server: Server, model: ModelMetadata, timeout_seconds: float) -> None:
        self.server = server
        self.model = model
        self._timeout_seconds = timeout_seconds

    async def get_loaded_model(self) -> LoadedModel | None:
        """None if the model is not in memory, or the server does not say."""
        async with await self._create_client() as client:
            return await self._get_loaded_model(client)

    async def stream_chat(self, request: Json, consume: Callable[[Json], bool], speed: Speed) -> bool:
        """Pass chunks to `consume` until it returns False. Return whether the request had to load the model."""
        import httpx

        try:
            async with await self._create_client() as client:
                if self.model.is_remote:
                    await self._read_stream(client, request, consume)
                    return False
                loaded = await self._get_loaded_model(client)
                if loaded and loaded.context_size not in (None, request["options"]["num_ctx"]):
                    loaded = None
                monitor = StallMonitor(self.server.url, self._estimate_workload(request, speed, loaded))

                def record_and_consume(chunk: Json) -> bool:
                    monitor.record_progress()
                    return consume(chunk)

                async with monitor.watch():
                    await self._read_stream(client, request, record_and_consume)
                return loaded is None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"Ollama does not answer at {self.server.url}. Start it, then try again."
            raise ServerUnreachableError(message) from error
        except httpx.TimeoutException as error:
            raise ModelError(
                f"The model sent nothing for {self._timeout_seconds:g} seconds. "
                'Choose a smaller model, or raise "reply_timeout" in the settings.'
            ) from error
        except (httpx.HTTPError, ValueError) as error:
            raise BadReplyError(TRUNCATED_REPLY_MESSAGE) from error

    async def unload_model(self) -> bool:
        """End the model's runner, unless another client is using it. Return whether the server responded."""
        import httpx

        request = {"model": self.model.request_name, "messages": [], "keep_alive": 0}
        async with await self._create_client() as client:
            try:
                await client.post(f"{self.server.url}/api/chat", json=request, timeout=_CONTROL_TIMEOUT_SECONDS)
            except httpx.HTTPError:
                return False
            for _ in range(round(_CONTROL_TIMEOUT_SECONDS / _UNLOAD_POLL_SECONDS)):
                if not await self._get_loaded_model(client):
                    break
                await asyncio.sleep(_UNLOAD_POLL_SECONDS)
        return True

    async def _create_client(self) -> httpx.AsyncClient:
        import httpx

        options = urls.build_client_options(self.server.url, self._timeout_seconds)
        return await asyncio.to_thread(httpx.AsyncClient, **options)

    async def _get_loaded_model(self, client: httpx.AsyncClient) -> LoadedModel | None:
        import httpx

        try:
            response = await client.get(f"{self.server.url}/api/ps", timeout=_CONTROL_TIMEOUT_SECONDS)
            entries = response.raise_for_status().json().get("models") or []
        except httpx.HTTPError, ValueError:
            return None
        for entry in entries:
            if entry.get("name", "").lower() == model_names.normalize_ollama_name(self.model.name).lower():
                return LoadedModel(entry.get("size_vram", 0) / (entry.get("size") or 1), entry.get("context_length"))
        return None

    def _estimate_workload(self, request: Json, speed: Speed, loaded: LoadedModel | None) -> Workload:
        """An upper bound, which assumes that no part of the prompt is cached."""
        messages = request["messages"]
        read_seconds = math.inf
        if speed.read and not any("images" in message for message in messages):
            text = json.dumps([messages, request.get("tools")], ensure_ascii=False)
            read_seconds = _estimate_max_tokens(text) / speed.read
        buffered_write_seconds = 0.0
        if "tools" in request:  # a tool call is sent only when it is complete
            buffered_write_seconds = request["options"]["num_predict"] / speed.write if speed.write else math.inf
        load_seconds = 0.0
        if not loaded:
            load_seconds = self.model.installed.size / _SLOW_DISK_BYTES_PER_SECOND if self.model.installed else math.inf
        is_loaded_on_cpu = loaded is not None and loaded.gpu_fraction == 0
        return Workload(read_seconds, buffered_write_seconds, load_seconds, is_loaded_on_cpu)

    async def _read_stream(self, client: httpx.AsyncClient, request: Json, consume: Callable[[Json], bool]) -> None:
        async with client.stream("POST", f"{self.server.url}/api/chat", content=json.dumps(request)) as response:
            if response.is_error:
                body = (await response.aread()).decode(errors="replace")
                raise self._translate_error(response.status_code, body)
            # `aiter_lines` also splits at Unicode separators, which JSON allows inside a string.
            remainder = b""
            async for data in response.aiter_bytes():
                *lines, remainder = (remainder + data).split(b"\n")
                for line in filter(bytes.strip, lines):
                    if not consume(self._parse_chunk(line)):
                        return
            if remainder.strip():
                consume(self._parse_chunk(remainder))

    def _parse_chunk(self, line: bytes) -> Json:
        chunk: Json = json.loads(line)
        if "error" in chunk:
            raise self._translate_error(HTTPStatus.INTERNAL_SERVER_ERROR, str(chunk["error"]))
        return chunk

    def _translate_error(self, status: int, body: str) -> Exception:
        try:
            detail = str(json.loads(body)["error"])
        except ValueError, LookupError, TypeError:
            detail = body.strip()
        name = self.model.name
        if status == HTTPStatus.NOT_FOUND:
            return catalogue.make_not_installed_error(name)
        if status == HTTPStatus.BAD_REQUEST and "context" in detail:
            return ContextFullError(detail)
        if status == HTTPStatus.BAD_REQUEST and "tools" in detail:
            return NoToolSupportError(f"{name} cannot use tools. Choose another model.")
        is_transient = status >= HTTPStatus.INTERNAL_SERVER_ERROR and "memory" not in detail
        error_type = BadReplyError if is_transient else ModelError
        return error_type(
            f"Ollama could not run {name}: {detail[:300].rstrip('.')}. Try again, or choose another model."
        )


def _estimate_max_tokens(text: str) -> float:
    """Many tokenizers give each digit a token of its own."""
    digit_count = sum(map(str.isdigit, text))
    return digit_count + (len(text.encode(errors="replace")) - digit_count) / _MIN_BYTES_PER_TOKEN
