"""Derive, from a server's rejection of a request, the change that makes it acceptable."""

import re
from dataclasses import replace
from http import HTTPStatus

from desktop_agent.core.messages import Json
from desktop_agent.models.cloud import errors
from desktop_agent.models.cloud.providers import Provider
from desktop_agent.models.cloud.request import Workarounds, get_reasoning_digest

_MIN_OUTPUT_TOKENS = 512
_TOKEN_MARGIN = 64  # the server's count of the prompt is an estimate
_REJECTION_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_CONTENT)
_BAD_REASONING = re.compile(r"thinking|reasoning.details|thought.signature", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(r"max_?(completion_?|output_?)?tokens.*(too large|at most|less than|exceed|>|<=)", re.I)
# Optional parameters, and the error text that blames each.
_OPTIONAL_PARAMETERS = {
    "temperature": re.compile(r"\btemperature\b"),
    "stop": re.compile(r"\bstop(_sequences)?\b"),
    "reasoning_effort": re.compile(r"reasoning[._]effort|must start with a thinking block"),
}


def find_workaround(error: Exception, request: Json, provider: Provider, current: Workarounds) -> Workarounds | None:
    """Return `current` with one more change, or None if no change to `request` is likely to help."""
    output_tokens = request.get("max_completion_tokens") or request["max_tokens"]
    if overflow := errors.parse_token_overflow(error):
        available = output_tokens - (overflow.requested - overflow.limit) - _TOKEN_MARGIN
        return replace(current, max_output_tokens=available) if available >= _MIN_OUTPUT_TOKENS else None
    if getattr(error, "status_code", None) not in _REJECTION_STATUSES or errors.is_context_overflow(error):
        return None
    text = str(error)
    if "max_tokens" in request and "max_completion_tokens" in text and "nsupported" in text:
        return replace(current, uses_max_completion_tokens=True)
    if _OUTPUT_LIMIT.search(text) and output_tokens >= 2 * _MIN_OUTPUT_TOKENS:
        return replace(current, max_output_tokens=output_tokens // 2)
    # A signature covers the prompt before it, so compaction or a changed tool list invalidates all later ones.
    digests = {digest for message in request["messages"] if (digest := get_reasoning_digest(message))}
    if digests and _BAD_REASONING.search(text):
        return replace(current, stale_reasoning=current.stale_reasoning | digests)
    if parameter := _find_rejected_parameter(text, request, provider):
        return replace(current, dropped_parameters=current.dropped_parameters | {parameter})
    return None


def _find_rejected_parameter(text: str, request: Json, provider: Provider) -> str | None:
    for name, pattern in _OPTIONAL_PARAMETERS.items():
        if name in request and pattern.search(text):
            return name
    # A compatible server that rejects `store` does not implement it. OpenAI and Azure always get it.
    if provider.is_custom and "store" in request and re.search(r"\bstore\b", text):
        return "store"
    # Servers word an unsupported schema in too many ways to match.
    return "response_format" if "response_format" in request else None
