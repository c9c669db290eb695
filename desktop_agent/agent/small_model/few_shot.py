"""The worked examples in few_shot.json. Which are shown depends on the kind of query, never on a request's words."""

import json
from functools import cache
from importlib import resources

from desktop_agent.core.messages import Json


@cache
def load_examples(kind: str) -> tuple[Json, ...]:
    return tuple(json.loads(resources.files(__package__).joinpath("few_shot.json").read_text("utf-8"))[kind])
