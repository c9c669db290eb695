"""Replies to deterministic model queries. A key holds the whole prompt, and therefore the document's content."""

import contextlib
import hashlib
import json
import secrets
from dataclasses import asdict
from pathlib import Path

from desktop_agent.config import get_data_directory
from desktop_agent.core.messages import Reply, Token


class ReplyCache:
    """Entries share the text cache's directory, and so its size limit, expiry and clearing."""

    def __init__(self, model_id: str) -> None:
        self._model_id = model_id

    def get(self, key: str) -> Reply | None:
        try:
            entry = json.loads(self._get_path(key).read_bytes())
            return Reply(**entry | {"tokens": tuple(Token(**token) for token in entry["tokens"])})
        except OSError, ValueError, LookupError, TypeError:
            return None

    def put(self, key: str, reply: Reply) -> None:
        fields = asdict(reply)
        entry = {name: fields[name] for name in ("text", "cut_off", "confidence", "choices", "tokens")}
        path = self._get_path(key)
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            temporary = path.with_suffix(f".{secrets.token_hex(4)}")
            temporary.write_text(json.dumps(entry), "ascii")
            temporary.replace(path)

    def _get_path(self, key: str) -> Path:
        digest = hashlib.sha256(f"{self._model_id}\0{key}".encode(errors="surrogatepass"))
        return get_data_directory() / "text" / digest.hexdigest()
