"""Run litellm on a dedicated event loop: it blocks on lazy imports, and binds its clients to one loop."""

import asyncio
import contextlib
import functools
import importlib
import logging
import os
import threading
import warnings
from collections.abc import AsyncGenerator, Callable
from typing import Any

from desktop_agent.core.messages import Json
from desktop_agent.models import urls

# Without these variables, litellm reads any `.env` that it finds and downloads its tables.
_IMPORT_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
}
_DEFAULT_ENCODING = "cl100k_base"
_lock = threading.Lock()


class UnfinishedStreamError(Exception):
    """The stream ended without a finish reason."""


def load() -> Any:
    """Return the module. The first call blocks for seconds."""
    with _lock:
        return _load()


@functools.cache
def _load() -> Any:
    previous_values = {name: os.environ.get(name) for name in (*_IMPORT_ENVIRONMENT, "TIKTOKEN_CACHE_DIR")}
    os.environ.update(_IMPORT_ENVIRONMENT)
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic, of litellm's own types
    try:
        import litellm
        from litellm.anthropic_beta_headers_manager import reload_beta_headers_config

        reload_beta_headers_config()  # otherwise the first request downloads it
        _stub_default_encoding()
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
    litellm.suppress_debug_info = True
    litellm.disable_token_counter = litellm.disable_hf_tokenizer_download = True  # it would download tokenizers
    litellm.disable_aiohttp_transport = True  # httpx treats proxies as the rest of the app does
    logging.getLogger("LiteLLM").disabled = True  # it quotes requests
    return litellm


def _stub_default_encoding() -> None:
    """Give litellm a byte-level default tokenizer, as its token counting is disabled.

    Some providers' code loads the default tokenizer regardless. tiktoken downloads it if the bundled file fails its
    checksum, as a file packaged with CRLF line endings does.
    """
    import tiktoken
    from tiktoken import registry

    ranks = {bytes([value]): value for value in range(256)}
    stub = tiktoken.Encoding(_DEFAULT_ENCODING, pat_str=r"[\s\S]", mergeable_ranks=ranks, special_tokens={})
    registry.ENCODINGS.setdefault(_DEFAULT_ENCODING, stub)
    try:
        importlib.import_module("litellm.litellm_core_utils.default_encoding")
    finally:
        if registry.ENCODINGS[_DEFAULT_ENCODING] is stub:  # the host program may use the real one
            del registry.ENCODINGS[_DEFAULT_ENCODING]


@functools.cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.SelectorEventLoop()
    loop.set_exception_handler(lambda *_: None)  # errors of cancelled requests may quote the key
    threading.Thread(target=loop.run_forever, name="litellm", daemon=True).start()
    return loop


async def stream(request: Json) -> AsyncGenerator[Json]:
    """The chunks of one reply, as plain data. Closing this ends the request."""
    caller_loop = asyncio.get_running_loop()
    queue = asyncio.Queue[Json | None]()

    def deliver(chunk: Json | None) -> None:
        with contextlib.suppress(RuntimeError):  # the caller's loop has closed
            caller_loop.call_soon_threadsafe(queue.put_nowait, chunk)

    with _lock:
        future = asyncio.run_coroutine_threadsafe(_complete(request, deliver), _get_event_loop())
    future.add_done_callback(lambda _: deliver(None))
    try:
        while (chunk := await queue.get()) is not None:
            yield chunk
        future.result()
    finally:
        future.cancel()


async def _complete(request: Json, deliver: Callable[[Json], None]) -> None:
    async with contextlib.AsyncExitStack() as stack:
        if urls.is_loopback(request.get("api_base") or ""):
            request = request | await _make_proxyless_client(request, stack)
        chunks = await load().acompletion(**request, stream=True, stream_options={"include_usage": True})
        stack.push_async_callback(chunks.aclose)
        async for chunk in chunks:
            deliver(chunk.model_dump(warnings=False))
        # litellm synthesises a finish reason for a truncated stream.
        if not (chunks.received_finish_reason or chunks.intermittent_finish_reason):
            raise UnfinishedStreamError


async def _make_proxyless_client(request: Json, stack: contextlib.AsyncExitStack) -> Json:
    """litellm's own clients would send even a local request to `HTTP_PROXY`."""
    import httpx
    import openai
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    url = request["api_base"]
    client = await stack.enter_async_context(httpx.AsyncClient(**urls.build_client_options(url, request["timeout"])))
    key = request["api_key"]
    match request["custom_llm_provider"]:
        case "openai":
            return {"client": openai.AsyncOpenAI(api_key=key, base_url=url, http_client=client)}
        case "azure":
            version = load().AZURE_DEFAULT_API_VERSION
            return {
                "client": openai.AsyncAzureOpenAI(
                    api_key=key, azure_endpoint=url, api_version=version, http_client=client
                )
            }
    return {"client": AsyncHTTPHandler(client=client)}
