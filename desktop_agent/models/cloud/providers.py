"""Cloud providers and compatible servers: their addresses, their keys and the key check."""

import json
import re
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Literal
from urllib.parse import urlsplit

from desktop_agent import config
from desktop_agent.config import keystore
from desktop_agent.core import model_names
from desktop_agent.core.errors import SetupError
from desktop_agent.core.messages import Json
from desktop_agent.core.naming import make_unique_name
from desktop_agent.models import urls
from desktop_agent.models.cloud import listing

_NON_CHAT_MODEL = re.compile("embed|whisper|tts|dall-e|image|audio|realtime|moderation|transcribe|rerank|guard")
_MAX_MODELS = 1000
_LISTING_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Provider:
    prefix: str
    title: str
    variable: str
    address: str = ""
    keys_page: str = ""
    models: tuple[str, ...] = ()  # full names, suggested ones first
    address_variable: str = ""  # set if each account has its own address
    is_custom: bool = False  # at a user-chosen address, where it may need no key
    is_user_server: bool = False  # an OpenAI-compatible server from the settings
    test_path: str = "/models"
    lists_metadata: bool = False  # its model listing includes context sizes

    @property
    def key_address(self) -> str:
        """A saved key is bound to the address that it was entered for, and is not sent to another."""
        return self.address if self.is_custom or self.address_variable else ""

    def get_key_source(self) -> Literal["variable", "keyring"] | None:
        return keystore.get_key_source(self.variable, self.key_address)

    def get_key(self) -> str | None:
        if self.is_custom and not self.get_key_source():  # no unlock prompt for a server that takes no key
            return None
        return keystore.find_key(self.variable, self.key_address)

    def save_key(self, key: str) -> None:
        keystore.save_key(self.variable, validate_key(key), self.key_address)

    def delete_key(self) -> None:
        keystore.delete_key(self.variable, self.key_address)

    def is_ready(self) -> bool:
        return bool(self.address and (self.is_custom or self.get_key_source()))

    def require_address(self) -> None:
        if not self.address:
            raise SetupError(
                f"{self.title} needs the address of your resource. "
                f"Add it under Preferences, Providers, or set {self.address_variable}.",
                "key",
            )

    def make_missing_key_error(self) -> SetupError:
        return SetupError(
            f"{self.title} needs a key. Add it under Preferences, Providers, or set {self.variable}.", "key"
        )

    def make_rejected_key_error(self) -> SetupError:
        """The error for HTTP 401."""
        if self.is_custom and not self.get_key_source():
            return self.make_missing_key_error()
        location = f"in {self.variable}" if self.get_key_source() == "variable" else "under Preferences, Providers"
        return SetupError(f"{self.title} did not accept the key. Correct it {location}.", "key")


def list_providers() -> list[Provider]:
    """The built-in providers, then the user's servers. This never uses the keyring."""
    settings = config.read_settings()
    entries = [Provider(**item) for item in json.loads(config.get_resource_path("providers.json").read_bytes())]
    for prefix, server in settings.servers.items():
        if not isinstance(server, dict) or not all(isinstance(server.get(key), str) for key in ("title", "address")):
            raise SetupError(f'The server "{prefix}" in {config.get_settings_path()} needs a "title" and an "address".')
        variable = f"{prefix.upper().replace('-', '_')}_SERVER_KEY"
        entries.append(
            Provider(prefix, server["title"], variable, server["address"], is_custom=True, is_user_server=True)
        )

    def apply_settings(entry: Provider) -> Provider:
        address_override = entry.address_variable and config.get_variable(entry.address_variable)
        names = dict.fromkeys([*entry.models, *settings.offered_models.get(entry.prefix, [])])
        return replace(
            entry,
            address=address_override or settings.addresses.get(entry.prefix) or entry.address,
            models=tuple(f"{entry.prefix}/{name}" for name in names),
        )

    return [apply_settings(entry) for entry in entries]


def find_provider(prefix: str) -> Provider | None:
    return next((entry for entry in list_providers() if entry.prefix == prefix), None)


def get_ollama_name(model: str) -> str | None:
    """What Ollama calls this model, or None if it is another provider's."""
    prefix, name = model_names.split_model_name(model)
    if prefix == model_names.OLLAMA:
        return name
    # Ollama's library names published models as owner/model:tag.
    is_published = ":" in name and prefix != "bedrock" and not find_provider(prefix)
    return model if is_published else None


def add_server(title: str, address: str) -> Provider:
    """Save an OpenAI-compatible server. Its models are named `PREFIX/name`."""
    url = urls.parse_service_url(address)
    if not urlsplit(url).path:
        url += "/v1"
    title = " ".join(title.split())[:60] or urlsplit(url).netloc
    stem = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-") or "server"
    taken = {model_names.OLLAMA, *(entry.prefix for entry in list_providers())}
    prefix = make_unique_name(stem, taken.__contains__, counter="-{}")
    config.update_setting("servers", lambda servers: servers | {prefix: {"title": title, "address": url}})
    return list_providers()[-1]


def remove_server(server: Provider) -> None:
    if server.get_key_source() == "keyring":
        server.delete_key()
    for key in ("servers", "offered_models"):
        config.update_setting(key, lambda saved: {name: item for name, item in saved.items() if name != server.prefix})


def set_address(provider: Provider, address: str) -> None:
    """For a provider with an `address_variable`. Its key must then be saved again."""
    url = address.strip() and urls.parse_service_url(address)
    config.update_setting("addresses", lambda saved: saved | {provider.prefix: url})


def validate_key(key: str) -> str:
    """Validate and strip `key`. An HTTP library would quote a malformed header, and so the key, in its error."""
    if not re.fullmatch(r"[!-~]{1,1280}", key.strip()):
        raise SetupError("That is not a key: it is empty, or has spaces or unusual characters. Copy it again.")
    return key.strip()


def verify_provider(provider: Provider, key: str | None = None) -> list[str]:
    """Verify `key`, or the configured key, with a free request. Return the chat models on offer, and save them."""
    listed = sorted(fetch_listing(provider, key))
    if provider.prefix == "azure":  # it lists deployable models, but accepts only deployment names
        listed = []
    names = [name for name in listed if not _NON_CHAT_MODEL.search(name)][:_MAX_MODELS]
    config.update_setting("offered_models", lambda saved: saved | {provider.prefix: names})
    return [f"{provider.prefix}/{name}" for name in names]


def fetch_listing(provider: Provider, key: str | None = None) -> dict[str, Json]:
    """Return the provider's models by name, and cache their metadata. `key` defaults to the configured key."""
    import httpx

    provider.require_address()
    urls.require_reachable(provider.address, provider.title)
    effective_key = key or provider.get_key()
    if not effective_key and not provider.is_custom:
        raise provider.make_missing_key_error()
    headers = _build_auth_headers(provider.prefix, validate_key(effective_key)) if effective_key else {}
    options = urls.build_client_options(provider.address, _LISTING_TIMEOUT_SECONDS)
    try:
        response = httpx.get(provider.address + provider.test_path, headers=headers, **options)
        if _is_key_rejection(response.status_code, response.text):
            if key:
                raise SetupError(f"{provider.title} did not accept that key. Copy it again.", "key")
            raise provider.make_rejected_key_error()
        if not response.is_success:
            status = response.status_code
            raise SetupError(f"{provider.title} answered with error {status}. Check the address, or wait.")
        body = response.json()
        items = body if isinstance(body, list) else body.get("data") or body.get("models") or []
        entries = {str(item.get("id") or item["name"]).removeprefix("models/"): item for item in items}
        listing.save_metadata(provider.prefix, entries)
    except httpx.HTTPError as error:
        raise SetupError(f"{provider.title} does not answer at {provider.address}. Check the connection.") from error
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise SetupError(f"{provider.address} is not a model server. Its address usually ends in /v1.") from error
    return entries


def _is_key_rejection(status: int, body: str) -> bool:
    if status == HTTPStatus.BAD_REQUEST:  # Gemini's status for an invalid key
        return "key" in body.lower()
    return status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def _build_auth_headers(prefix: str, key: str) -> dict[str, str]:
    return {
        "anthropic": {"x-api-key": key, "anthropic-version": "2023-06-01"},
        "gemini": {"x-goog-api-key": key},
        "azure": {"api-key": key},
    }.get(prefix, {"Authorization": f"Bearer {key}"})
