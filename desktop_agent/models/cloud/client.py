"""The `Model` implementation for every provider except Ollama, through litellm."""

import asyncio
import contextlib
import re
from dataclasses import replace
from urllib.parse import urlsplit

from desktop_agent.config import Config, keystore, network
from desktop_agent.core import model_names
from desktop_agent.core.errors import ModelError, SetupError
from desktop_agent.core.messages import Json, ModelCapabilities, OnChunk, Prompt, Reply, Usage
from desktop_agent.models import urls
from desktop_agent.models.calls import make_call
from desktop_agent.models.cloud import errors, listing, litellm_thread, providers, recovery
from desktop_agent.models.cloud.providers import Provider
from desktop_agent.models.cloud.reply_builder import ReplyBuilder
from desktop_agent.models.cloud.request import Target, Workarounds, build_request

_DEFAULT_CONTEXT_TOKENS = 32768
_MAX_CONTEXT_TOKENS = 128_000  # the whole prompt is billed again at every step
_REPLY_TIMEOUT_SECONDS = 600
_MAX_WORKAROUNDS = 6  # per reply
_VISION_MODEL_NAME = re.compile(r"claude|gemini|gpt-(4o|4\.|[5-9])|vision|llava|pixtral|[-_.\d]vl\b", re.IGNORECASE)
_AMBIENT_CREDENTIAL_PROVIDERS = ("bedrock", "sagemaker", "vertex_ai")
_PLACEHOLDER_KEY = "none"  # without an explicit key, litellm would send one from the environment


class CloudModel:
    def __init__(self, model: str, config: Config) -> None:
        self._prefix, self._name = model_names.split_model_name(model)
        self._config = config
        self._workarounds = Workarounds()
        self._has_fetched_listing = False
        self._max_context_tokens = _MAX_CONTEXT_TOKENS

    async def prepare(self) -> ModelCapabilities:
        return await keystore.run_in_daemon_thread(self._get_capabilities)

    def widen(self) -> int | None:
        return None

    async def reply(self, prompt: Prompt, on_chunk: OnChunk) -> Reply:
        target, key = await keystore.run_in_daemon_thread(self._prepare_request)
        builder = await self._complete(prompt, target, key, on_chunk)
        if builder.finish_reason == "content_filter":
            raise ModelError(
                f"{target.provider.title} withheld the reply under its rules. Reword it, or choose another model."
            )
        usage = await asyncio.to_thread(self._calculate_usage, builder.usage, target)
        calls = tuple(make_call(call.name, call.arguments, call.id) for call in builder.calls)
        state: Json = {"cloud": self._get_cloud_name(target.provider)}
        if builder.reasoning:
            state |= {"model": self._name, **builder.reasoning}
        return Reply(_apply_limits(builder.text, prompt), calls, usage, builder.finish_reason == "length", state=state)

    async def _complete(self, prompt: Prompt, target: Target, key: str | None, on_chunk: OnChunk) -> ReplyBuilder:
        """Stream one reply. A rejected request is changed and sent again; the changes that worked are remembered."""
        workarounds = self._workarounds
        retries_left = _MAX_WORKAROUNDS
        while True:
            request = await asyncio.to_thread(build_request, prompt, target, workarounds)
            request |= {"api_key": key, "timeout": self._config.reply_timeout or _REPLY_TIMEOUT_SECONDS}
            builder = ReplyBuilder(on_chunk)
            error = await _stream_reply(request, builder)
            if error is None:
                # These two depend on the prompt, not on the model.
                dropped_parameters = workarounds.dropped_parameters - {"reasoning_effort"}
                self._workarounds = replace(workarounds, dropped_parameters=dropped_parameters, max_output_tokens=None)
                return builder
            if overflow := errors.parse_token_overflow(error):
                self._max_context_tokens = min(overflow.limit, _MAX_CONTEXT_TOKENS)
            changed = recovery.find_workaround(error, request, target.provider, workarounds)
            if not changed or not retries_left or builder.text:
                has_key = bool(self._config.api_key)
                raise await asyncio.to_thread(
                    errors.translate_error, error, target.provider, request, has_explicit_key=has_key
                )
            workarounds = changed
            retries_left -= 1

    def _get_provider(self) -> Provider:
        """Resolved for each request, so that Offline or a new key takes effect in a running chat."""
        provider = providers.find_provider(self._prefix) or _make_unlisted_provider(self._prefix, self._name)
        if self._config.base_url and (url := urls.parse_service_url(self._config.base_url)) != provider.address:
            provider = replace(provider, title=urlsplit(url).netloc, address=url, is_custom=True)
        if provider.address_variable:
            provider.require_address()
        urls.require_reachable(provider.address, provider.title)
        if model_names.is_ollama_cloud_name(self._name):
            network.require_online(self._name)
        return provider

    def _get_cloud_name(self, provider: Provider) -> str:
        """The remote party that receives the chat; empty if it stays on this computer."""
        if not urls.is_loopback(provider.address):
            return provider.title
        return model_names.OLLAMA_CLOUD if model_names.is_ollama_cloud_name(self._name) else ""

    def _get_key(self, provider: Provider) -> str | None:
        key = self._config.api_key or provider.get_key()
        if key or provider.is_custom:
            return providers.validate_key(key or _PLACEHOLDER_KEY)
        if self._prefix not in _AMBIENT_CREDENTIAL_PROVIDERS:
            raise provider.make_missing_key_error()
        return None

    def _get_target(self, provider: Provider) -> Target:
        litellm = litellm_thread.load()
        is_compatible = provider.is_custom and self._prefix in litellm.openai_compatible_providers
        route = "openai" if provider.is_user_server or is_compatible else self._prefix
        # Read the table directly: for a model that it lacks, litellm's lookup functions may use the network.
        entries = [litellm.model_cost.get(name) or {} for name in (f"{self._prefix}/{self._name}", self._name)]
        metadata = next((entry for entry in entries if entry.get("litellm_provider") == self._prefix), {})
        default_vision = not metadata and bool(_VISION_MODEL_NAME.search(self._name))
        metadata = metadata or listing.load_metadata(self._prefix, self._name)
        return Target(provider, route, self._name, metadata, bool(metadata.get("supports_vision", default_vision)))

    def _get_capabilities(self) -> ModelCapabilities:
        provider = self._get_provider()
        if (
            not provider.get_key_source()
        ):  # a saved key is read only for a request, as the keyring may ask for a password
            self._get_key(provider)
        target = self._get_target(provider)
        context_size = min(target.metadata.get("max_input_tokens") or _DEFAULT_CONTEXT_TOKENS, self._max_context_tokens)
        cloud = self._get_cloud_name(provider)
        return ModelCapabilities(
            f"{self._prefix}/{self._name}",
            capable=target.metadata.get("supports_function_calling") is not False,
            context_size=self._config.context_size or context_size,
            location=f"in the cloud, at {cloud}" if cloud else f"on this computer, at {provider.title}",
            sees=target.supports_vision,
            cloud=cloud,
        )

    def _prepare_request(self) -> tuple[Target, str | None]:
        provider = self._get_provider()
        key = self._get_key(provider)
        target = self._get_target(provider)
        # Not done in `prepare`, which runs before the user has agreed to contact the provider.
        if provider.lists_metadata and not (target.metadata or provider.is_custom or self._has_fetched_listing):
            self._has_fetched_listing = True
            with contextlib.suppress(SetupError):  # the request itself reports a bad key or connection
                providers.fetch_listing(provider, key)
            target = self._get_target(provider)
        return target, key

    def _calculate_usage(self, usage: Json, target: Target) -> Usage:
        cost = usage.get("cost") or 0
        if usage and not cost and "litellm_provider" in target.metadata:
            litellm = litellm_thread.load()
            counts = litellm.Usage(**usage)
            cost = sum(litellm.cost_per_token(self._name, custom_llm_provider=self._prefix, usage_object=counts))
        return Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0, cost)


async def _stream_reply(request: Json, builder: ReplyBuilder) -> Exception | None:
    """Return the request's error, if any. An exception from the `on_chunk` callback propagates."""
    async with contextlib.aclosing(litellm_thread.stream(request)) as chunks:
        while True:
            try:
                chunk = await anext(chunks, None)
            except Exception as error:  # litellm's errors share no base class with those that it lets through
                return error
            if chunk is None:
                return None
            builder.add_chunk(chunk)


def _apply_limits(text: str, prompt: Prompt) -> str:
    """Enforce what the server may not have: `stop` can be unsupported, and `max_tokens` is raised for reasoning."""
    for stop in prompt.stop:
        text = text.partition(stop)[0]
    if prompt.max_tokens == 1 and (first_word := re.search(r"\w+", text)):
        return first_word[0]
    return text


def _make_unlisted_provider(prefix: str, name: str) -> Provider:
    """A provider that litellm supports and `providers.json` does not list."""
    if prefix not in litellm_thread.load().provider_list:
        raise SetupError(f"{prefix}/ is not a known provider. For an Ollama model write ollama/{prefix}/{name}.")
    return Provider(prefix, prefix.replace("_", " ").title(), f"{prefix.upper().replace('-', '_')}_API_KEY")
