"""URLs in text, and whether the user typed one."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from desktop_agent.core.errors import ToolError

if TYPE_CHECKING:
    from httpx import URL

_MAX_URL_CHARS = 4000
_MAX_PORT = 65535
_HOST = re.compile(rb"[A-Za-z0-9._:-]{1,254}")
# Without a scheme or www, only domains that are not file suffixes match: notes.md and photos.zip are files.
_TOP_LEVEL_DOMAINS = (
    "com|org|net|edu|gov|int|info|io|dev|eu|uk|us|ca|au|nz|ie|de|fr|es|it|nl|be|ch|at|se|no|dk|fi|cz|hu|ro|gr|pt|br"
    "|mx|cl|co|ru|ua|tr|il|jp|cn|tw|kr|vn|za"
)
_ADDRESS = re.compile(
    rf"(?<![A-Za-z0-9@._/\\-])(?:(?i:https?://|www\.)[^\s<>\"]+"
    rf"|(?:[A-Za-z0-9-]{{1,63}}\.){{1,8}}(?:{_TOP_LEVEL_DOMAINS})(?![A-Za-z0-9_@-]|\.[A-Za-z0-9])(?::\d+)?(?:[/?][^\s<>\"]*)?)"
)
_TRAILING_PUNCTUATION = ".,;:!?'`*»”’。，、！？）"


def parse(text: str) -> URL:
    """The normalised URL, as it is sent and displayed."""
    import httpx

    text = text.strip()
    if len(text) > _MAX_URL_CHARS:
        raise ToolError(f"That address has over {_MAX_URL_CHARS:,} characters, which is the limit.")
    try:
        url = httpx.URL(text if re.match(r"[A-Za-z][\w+-]*:(?!\d)", text) else f"https://{text}")
        url = url.copy_with(raw_path=url.raw_path, fragment=None) if url.host else url
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError(f"{text!r} is not a web address: {error}") from error
    if (
        url.scheme not in ("http", "https")
        or not _HOST.fullmatch(url.raw_host)
        or not 0 <= (url.port or 0) <= _MAX_PORT
    ):
        raise ToolError(f"{text!r} is not a web address. It should start with https:// or http://.")
    if url.userinfo:
        raise ToolError("An address with a name or password in it is not opened. Leave that part out.")
    return url


def get_host(url: URL) -> str:
    """The host in ASCII, which exposes homoglyphs."""
    return url.raw_host.decode("ascii")


def find_urls(text: str) -> list[str]:
    return _ADDRESS.findall(text)


def remove_urls(text: str) -> str:
    return _ADDRESS.sub(" ", text)


def was_typed(url: URL, requests: Iterable[str]) -> bool:
    """Whether `url` occurs exactly in `requests`. A path or query that the model added could leak file contents."""
    for matched_text in (match for request in requests for match in find_urls(request)):
        for candidate in _get_candidates(matched_text):
            try:
                if parse(candidate if "://" in candidate[:8] else f"{url.scheme}://{candidate}") == url:
                    return True
            except ToolError:
                continue
    return False


def _get_candidates(matched_text: str) -> Iterator[str]:
    """The URLs that a match may mean: it can include trailing punctuation or, in unspaced scripts, more words."""
    for text in dict.fromkeys([matched_text, re.split(r"[^\x00-\x7f]|\]\(", matched_text)[0]]):
        yield from (
            text,
            text.rstrip(_TRAILING_PUNCTUATION),
            text.rstrip(_TRAILING_PUNCTUATION).removesuffix(")"),
            text.rstrip(_TRAILING_PUNCTUATION + ")]"),
        )
