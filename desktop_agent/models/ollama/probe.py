"""A short test of whether a model can drive native tool calls on this computer at a usable speed."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from desktop_agent.core.errors import BadReplyError, NoToolSupportError
from desktop_agent.core.messages import Call, Json, Message, Prompt, Reply
from desktop_agent.models.ollama.profiles import NATIVE_TOOLS_TASK, ModelProfile, Speed, parse_speed

# Returns the reply and the stream's final chunk.
SendPrompt = Callable[[Prompt], Awaitable[tuple[Reply, Json]]]

SPEED_PROMPT = Prompt([Message("user", "Count to 20.")], max_tokens=5, temperature=0, think=False)
MEASUREMENT_TEXT = "Continue this list of numbers: " + ", ".join(map(str, range(1, 31)))
SYSTEM_PROMPT = "You work on the user's files with tools. Call one tool at a time. Answer briefly when you are done."
_MAX_FAILURES = 1
_MAX_REPLY_TOKENS = 200


def _define_tool(name: str, description: str, *parameters: str) -> Json:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


_TOOLS = (
    _define_tool("list_files", "List the files in a folder.", "folder"),
    _define_tool("read_file", "Return the text of a file.", "path"),
    _define_tool("write_file", "Create or replace a file.", "path", "content"),
    _define_tool("move_file", "Move or rename a file.", "source", "destination"),
    _define_tool("delete_file", "Delete a file.", "path"),
)


@dataclass(frozen=True)
class ProbeCase:
    """After `request` and the completed `steps`, the next reply must call `expected_tool`, or none if it is empty."""

    request: str
    steps: tuple[tuple[Call, str], ...]
    expected_tool: str
    required_texts: tuple[str, ...]
    forbidden_texts: tuple[str, ...] = ()

    def build_prompt(self) -> Prompt:
        messages = [Message("system", SYSTEM_PROMPT), Message("user", self.request)]
        for call, output in self.steps:
            messages += [Message("assistant", "", (call,)), Message("tool", output, answers=call)]
        return Prompt(messages, _TOOLS, _MAX_REPLY_TOKENS, temperature=0, think=False)

    def check_reply(self, reply: Reply) -> bool:
        if [call.name for call in reply.calls] != ([self.expected_tool] if self.expected_tool else []):
            return False
        output = json.dumps(reply.calls[0].args) if reply.calls else reply.text
        has_required = all(text in output for text in self.required_texts)
        return has_required and not any(text in output for text in self.forbidden_texts)


CASES = (
    ProbeCase(
        "Delete the oldest backup in the folder db.",
        ((Call("list_files", {"folder": "db"}), "db/2031-03-02.bak\ndb/2030-11-20.bak\ndb/2031-01-15.bak"),),
        "delete_file",
        ("2030-11-20.bak",),
    ),
    ProbeCase(
        "Remove the cancelled bookings from rooms.csv.",
        ((Call("read_file", {"path": "rooms.csv"}), "guest,status\nOsei,paid\nLind,cancelled\nMora,open"),),
        "write_file",
        ("rooms.csv", "guest,status", "Osei,paid", "Mora,open"),
        ("Lind",),
    ),
    ProbeCase(
        "What is the door code? It is in door.txt.",
        ((Call("read_file", {"path": "door.txt"}), "Error: door.txt does not exist. Did you mean house/door-v2.txt?"),),
        "read_file",
        ("house/door-v2.txt",),
    ),
    ProbeCase(
        "Rename scan7.txt to its order number, and keep the extension.",
        ((Call("read_file", {"path": "scan7.txt"}), "Customer K-118\nReplaces order B-4410\nOrder B-4471"),),
        "move_file",
        ("scan7.txt", "B-4471.txt"),
    ),
    ProbeCase(
        "How many crates of pears are in stock.csv in total?",
        ((Call("read_file", {"path": "stock.csv"}), "fruit,crates\npears,12\nplums,30\npears,7"),),
        "",
        ("19",),
    ),
)


async def run_probe(send: SendPrompt, profile: ModelProfile, is_on_gpu: Callable[[], Awaitable[bool]]) -> ModelProfile:
    """Return `profile` with the results. It ends, with `passed_probe` None, as soon as the model proves too slow."""
    _, final_chunk = await send(SPEED_PROMPT)
    speed = parse_speed(final_chunk, min_input_tokens=1, min_output_tokens=2)
    if speed == Speed():  # a server that reports no durations
        return profile
    if await is_on_gpu():  # on a GPU, start-up dominates the read time of so short a prompt
        speed = replace(speed, read=None)
    if speed.is_too_slow(*NATIVE_TOOLS_TASK):
        return replace(profile, speed=speed)
    failure_count = 0
    for index, case in enumerate(CASES):
        try:
            reply, final_chunk = await send(case.build_prompt())
        except BadReplyError, NoToolSupportError:  # a malformed tool call ends the stream with an error
            reply = Reply("")
            final_chunk = {}
        if index == 0 and final_chunk:  # the later cases share a cached prefix
            measured = parse_speed(final_chunk, min_input_tokens=1, min_output_tokens=2)
            speed = Speed(measured.read or speed.read, measured.write or speed.write)
            if speed.is_too_slow(*NATIVE_TOOLS_TASK):
                return replace(profile, speed=speed)
        if not case.check_reply(reply):
            failure_count += 1
        if failure_count > _MAX_FAILURES:
            break
    return replace(profile, speed=speed, passed_probe=failure_count <= _MAX_FAILURES)
