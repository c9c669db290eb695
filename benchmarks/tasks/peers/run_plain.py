"""Baseline agent: a minimal native tool-calling loop with a short system prompt."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

model, task = sys.argv[1:]


def run_command(*argv):
    process = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=20)
    return process.stdout + process.stderr


TOOLS = {
    "list_files": (
        "List all files in the workspace.",
        [],
        lambda **_: "\n".join(str(p) for p in Path().rglob("*") if p.is_file()),
    ),
    "read_file": ("Read a text file.", ["path"], lambda path: Path(path).read_text()),
    "write_file": (
        "Create or replace a text file.",
        ["path", "content"],
        lambda path, content: f"Wrote {Path(path).write_text(content)} characters.",
    ),
    "execute_command": (
        "Run a shell command in the workspace.",
        ["command"],
        lambda command: run_command("bash", "-c", command),
    ),
    "execute_code": (
        "Run Python code in the workspace; print what you need.",
        ["code"],
        lambda code: run_command(sys.executable, "-c", code),
    ),
}
tools = [
    {
        "type": "function",
        "function": {
            "name": n,
            "description": d,
            "parameters": {"type": "object", "required": a, "properties": {x: {"type": "string"} for x in a}},
        },
    }
    for n, (d, a, _) in TOOLS.items()
]
messages = [
    {
        "role": "system",
        "content": "You do errands on the user's files with the tools. Paths are relative to the workspace. "
        "Act, then answer briefly.",
    },
    {"role": "user", "content": task},
]
for _ in range(10):
    body = {
        "model": model,
        "messages": messages,
        "tools": tools,
        "stream": False,
        "options": {"temperature": 0, "num_predict": 400},
    }
    reply = json.load(urllib.request.urlopen("http://127.0.0.1:11434/api/chat", json.dumps(body).encode()))["message"]
    messages.append(reply)
    if not reply.get("tool_calls"):
        break
    for call in reply["tool_calls"]:
        try:
            result = TOOLS[call["function"]["name"]][2](**call["function"]["arguments"]) or "Done."
        except Exception as error:
            result = repr(error)
        messages.append({"role": "tool", "content": result[:2000]})
print(reply["content"])
