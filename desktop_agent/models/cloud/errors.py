"""Translate litellm's exceptions into this package's errors, without exposing the API key."""

import re
from http import HTTPStatus
from typing import NamedTuple

from desktop_agent.core import formatting
from desktop_agent.core.errors import BadReplyError, ContextFullError, ModelError, NoToolSupportError, SetupError
from desktop_agent.core.messages import Json
from desktop_agent.models.cloud import litellm_thread
from desktop_agent.models.cloud.providers import Provider

_DEFAULT_RETRY_SECONDS = 3
_MAX_RETRY_SECONDS = 65  # per-minute quotas ask for up to a minute
_MIN_REDACTED_KEY_CHARS = 5
_MAX_DETAIL_CHARS = 300
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota|credit balance|insufficient credits", re.I)
_NO_TOOLS = re.compile(r"not support (tool|function)|tool\w*( \w+)? (is|are) not support|support tool use", re.I)
_TRUNCATED_STREAM = re.compile("before a finish_reason|before any terminal event")
_CONTEXT_OVERFLOW = re.compile(r"context (length|size|window)|prompt is too long", re.I)
_TOKEN_OVERFLOW = re.compile(r"Request too large.*?Limit (\d{1,9}), Requested (\d{1,9})", re.DOTALL)
_RETRY_INFO = re.compile(rf"retryDelay\W+{_NUMBER}s")  # google.rpc.RetryInfo, in the response body
_DAILY_QUOTA = re.compile(r"quotaId\W+[\w-]*PerDay")  # google.rpc.QuotaFailure; its retryDelay is still under a minute
_CONNECTION_FAILURE = re.compile(r"Connection error|connection attempts")


class TokenOverflow(NamedTuple):
    """One request's prompt and output limit together exceed the account's tokens per minute."""

    limit: int
    requested: int


def parse_token_overflow(error: Exception) -> TokenOverflow | None:
    match = _TOKEN_OVERFLOW.search(str(error))
    return TokenOverflow(int(match[1]), int(match[2])) if match else None


def is_context_overflow(error: Exception) -> bool:
    if isinstance(error, litellm_thread.load().ContextWindowExceededError):
        return True
    return getattr(error, "status_code", 0) == HTTPStatus.BAD_REQUEST and bool(_CONTEXT_OVERFLOW.search(str(error)))


def translate_error(error: Exception, provider: Provider, request: Json, *, has_explicit_key: bool) -> Exception:
    detail = _extract_detail(str(error), request.get("api_key") or "")
    if isinstance(error, litellm_thread.UnfinishedStreamError) or _TRUNCATED_STREAM.search(str(error)):
        return BadReplyError(f"The reply from {provider.title} was cut short. Check the connection, then try again.")
    if is_context_overflow(error) or parse_token_overflow(error):
        return ContextFullError(detail)
    if isinstance(error, litellm_thread.load().AuthenticationError):
        if has_explicit_key:
            return SetupError(f"{provider.title} did not accept the key. Correct api_key.", "key")
        return provider.make_rejected_key_error()
    return _translate_account_error(error, provider, request) or _translate_server_error(error, provider.title, detail)


def _translate_account_error(error: Exception, provider: Provider, request: Json) -> Exception | None:
    status = getattr(error, "status_code", 0)
    model = request["model"].partition("/")[2]
    lacks_credit = _NO_CREDIT.search(str(error)) and provider.prefix != "gemini"  # Gemini's rate limits also match
    if status == HTTPStatus.PAYMENT_REQUIRED or lacks_credit:
        return SetupError(
            f"Your account at {provider.title} has no credit left. Add some there, or choose another model."
        )
    if _NO_TOOLS.search(str(error)) and "tools" in request:
        return NoToolSupportError(f"{model} cannot use tools. Choose another model.")
    if status == HTTPStatus.NOT_FOUND:
        return SetupError(f"{provider.title} has no model called {model} for you. Check the name, or choose another.")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _translate_rate_limit(error, provider.title)
    return None


def _translate_server_error(error: Exception, title: str, detail: str) -> Exception:
    litellm = litellm_thread.load()
    status = getattr(error, "status_code", 0)
    if isinstance(error, litellm.Timeout):
        return ModelError(f"{title} sent nothing for too long. Check the connection, then try again.")
    if isinstance(error, litellm.APIConnectionError) or _CONNECTION_FAILURE.search(str(error)):
        return BadReplyError(f"{title} does not answer. Check the connection, or choose another model.")
    if isinstance(status, int) and HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
        return ModelError(f"{title} refused the request: {detail}. Change it, or choose another model.")
    return BadReplyError(f"{title} had a fault: {detail}. Try again, or choose another model.", wait=0.5)


def _translate_rate_limit(error: Exception, title: str) -> Exception:
    if _DAILY_QUOTA.search(str(error)):
        return ModelError(f"Your daily allowance at {title} is used up. Try again tomorrow, or choose another model.")
    delay_seconds = _get_retry_delay(error)
    minutes = formatting.format_count(round(delay_seconds / 60) or 1, "minute")
    message = f"{title} is limiting how fast you may ask. Try again in {minutes}, or choose another model."
    return BadReplyError(message, delay_seconds) if delay_seconds <= _MAX_RETRY_SECONDS else ModelError(message)


def _get_retry_delay(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None) or {}
    match = re.fullmatch(_NUMBER, str(headers.get("retry-after"))) or _RETRY_INFO.search(str(error))
    return float(match[1]) if match else _DEFAULT_RETRY_SECONDS


def _extract_detail(text: str, key: str) -> str:
    """The server's message without litellm's class names. `key` is redacted, as a server may quote it."""
    if len(key) >= _MIN_REDACTED_KEY_CHARS:
        text = text.replace(key, "…")
    quoted = re.search(r"""["']message["']: ?(["'])(.+?)(?<!\\)\1""", text)
    message = quoted[2] if quoted else re.sub(r"^([\w.]+(Error|Exception)\w*(: | - ))+", "", text)
    first_line = re.split(r"\n| Original exception", message)[0]
    return formatting.escape_to_one_line(first_line)[:_MAX_DETAIL_CHARS].strip().rstrip(".")
