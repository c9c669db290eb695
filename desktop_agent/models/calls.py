"""Parses malformed tool calls: arguments as a string, or the whole call as text."""

import json
import re
from collections.abc import Collection
from dataclasses import replace

from desktop_agent.core.messages import Call

_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|$)", re.DOTALL)
_BARE_JSON = re.compile(r"\s*+(?:```(?:json)?)?\s*+([\[{].*[\]}])\s*+(?:```)?\s*+", re.DOTALL)


def make_call(name: object, arguments: object, call_id: object = None) -> Call:
    decoded = arguments
    if isinstance(arguments, str):
        try:
            decoded = json.loads(arguments or "{}", strict=False)
        except ValueError, RecursionError:
            decoded = arguments
    if isinstance(decoded, dict | None):
        call = Call(str(name), decoded or {})
    else:
        call = Call(str(name), {}, problem="The arguments are not a JSON object. Send the call again.")
    return replace(call, id=str(call_id)) if call_id else call


def parse_text_calls(text: str, tool_names: Collection[str]) -> tuple[str, tuple[Call, ...]]:
    """Split a reply into its prose and the calls that it contains. Untagged JSON counts only for known tools."""
    tagged = _TAGGED_CALL.findall(text)
    bare = _BARE_JSON.fullmatch(text)
    if not tagged and not bare:
        return text, ()
    import json_repair

    calls = []
    for body in tagged or [bare[1] if bare else ""]:
        try:
            value = json_repair.loads(body)
        except ValueError, RecursionError:  # nested too deeply to be a call
            continue
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and isinstance(item.get("function"), dict):
                item = item["function"]
            if isinstance(item, dict) and item.get("name") and (tagged or str(item["name"]) in tool_names):
                calls.append(make_call(item["name"], item.get("arguments", item.get("parameters"))))
    if tagged:
        return text.partition("<tool_call>")[0], tuple(calls)
    return ("" if calls else text), tuple(calls)
