"""Short, stable digests for cache keys and resource names."""

import hashlib
import json

_DIGEST_CHARS = 20


def compute_digest(value: object) -> str:
    """The hexadecimal digest of a JSON-serialisable `value`. Key order does not affect it."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGEST_CHARS]
