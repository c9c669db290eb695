"""Move an entry's secrets to the keyring, and resolve them when the server starts. All functions block."""

import json
import os
import re
import uuid
from collections.abc import Iterable
from dataclasses import replace

from desktop_agent.config import keystore
from desktop_agent.core.errors import SetupError
from desktop_agent.tools.mcp.entries import Server

_REFERENCE = re.compile(r"\$\{(?:keyring:(MCP_[0-9A-F]{16})|(?:env:)?([A-Za-z_]\w*))\}")
_SECRET_WORD = r"(?:key(?!board|word)|token|secret|passw|pwd|credential|auth(?!or(?!i[sz]))|cookie|bearer)"
_SECRET_SHAPE = re.compile(
    rf"{_SECRET_WORD}[\w\"'-]{{0,40}} ?[=:] ?\S"  # a setting whose name suggests a secret
    r"|://[^/\s:]*:[^/\s]*@"  # an address with a password
    r"|(?<![a-z0-9])(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{20}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-",  # a random token, or a UUID
    re.I,
)
_SECRET_FLAG = re.compile(rf"-[\w-]{{0,40}}(?:{_SECRET_WORD}|header)[\w-]{{0,40}}", re.I)
_MIN_SECRET_CHARS = 8
_ORIGIN = re.compile(r"[^/]*//[^/?#$]*/?")


def store_secrets(server: Server) -> Server:
    """Move all variables and headers to the keyring, and also the arguments and URLs that look secret."""
    created_keys: list[str] = []

    def store_secret(value: str) -> str:
        if not value.strip() or _is_only_reference(value):
            return value
        created_keys.append(key := f"MCP_{uuid.uuid4().hex[:16].upper()}")
        keystore.save_key(
            key, json.dumps(_REFERENCE.sub(lambda match: _load_secret(match[1]) if match[1] else match[0], value))
        )
        return f"${{keyring:{key}}}"

    origin = match[0] if (match := _ORIGIN.match(server.url)) else ""
    url_path = server.url[len(origin) :]
    try:
        return replace(
            server,
            args=tuple(store_secret(arg) if is_secret else arg for arg, is_secret in _classify_arguments(server.args)),
            env={name: store_secret(value) for name, value in server.env.items()},
            url=origin + (store_secret(url_path) if "?" in url_path or _SECRET_SHAPE.search(url_path) else url_path),
            headers={name: store_secret(value) for name, value in server.headers.items()},
        )
    except SetupError as error:
        delete_secrets(created_keys[:-1])
        raise SetupError(
            f"The server {server.name!r} was not saved: its secrets belong in the keyring, which is locked or missing. "
            "Unlock it, or write a value as ${NAME} to take it from that environment variable."
        ) from error


def resolve_secrets(server: Server) -> Server:
    def resolve_reference(match: re.Match[str]) -> str:
        if match[1]:
            return _REFERENCE.sub(resolve_reference, _load_secret(match[1]))
        if match[2] not in os.environ:  # never from `.env`, which is untrusted
            raise SetupError(f"It needs the environment variable {match[2]}, which is not set.")
        return os.environ[match[2]]

    return server.with_values(lambda value: _REFERENCE.sub(resolve_reference, value))


def get_keyring_keys(server: Server) -> set[str]:
    return {match[1] for match in _REFERENCE.finditer(json.dumps(server.entry)) if match[1]}


def delete_secrets(keys: Iterable[str]) -> None:
    for key in keys:
        keystore.delete_key(key)


class SecretRedactor:
    """Removes a running server's secrets from its output. Values such as paths and time zones are kept."""

    def __init__(self, revealed: Server) -> None:
        pairs = [*revealed.env.items(), *revealed.headers.items(), *re.findall(r"[?&](\w+)=([^&]+)", revealed.url)]
        values = [v for name, v in pairs if re.search(_SECRET_WORD, name, re.I) or _SECRET_SHAPE.search(v)]
        values += [arg for arg, is_secret in _classify_arguments(revealed.args) if is_secret]
        values += [piece for piece in revealed.url.split("/")[3:] if _SECRET_SHAPE.search(piece)]
        values += [re.split(r"[ =]", value.rstrip("= "))[-1] for value in values]  # the key after "Bearer" or "--key="
        self._values = sorted({value for value in values if len(value) >= _MIN_SECRET_CHARS}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[hidden]")
        return text


def _classify_arguments(args: tuple[str, ...]) -> list[tuple[str, bool]]:
    return [
        (arg, bool(_SECRET_SHAPE.search(arg) or (_SECRET_FLAG.fullmatch(previous) and not arg.startswith("--"))))
        for previous, arg in zip(("", *args), args, strict=False)
    ]


def _is_only_reference(value: str) -> bool:
    return bool(_REFERENCE.search(value) and re.fullmatch(r"([\w-]+(=|: ?))?(Bearer )?", _REFERENCE.sub("", value)))


def _load_secret(key: str) -> str:
    try:
        value = keystore.find_key(key)
    except SetupError as error:
        raise SetupError("Its secrets are in the keyring, which is locked or does not answer. Unlock it.") from error
    if value is None:
        raise SetupError("One of its secrets is no longer in the keyring. Edit the server and enter it again.")
    return str(json.loads(value))
