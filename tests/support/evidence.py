"""A scripted operator: a tool that emits the events and records of a typed plan through the real gate."""

import asyncio

from desktop_agent import call
from desktop_agent.agent.gate import Gate

RUN_OPERATOR = call("run_operator")


class ScriptedOperator:
    """Pass `tools` to the agent, and have the model reply with `RUN_OPERATOR`.

    `records` explain the reviewed changes. With an `output_path`, they are reviewed and stored in `approved_records`.
    """

    def __init__(self, monkeypatch, *, events=(), records=(), output_path="", hangs=False):
        self.approved_records = None
        self.results = []
        self.events = events
        self.records = records
        self.hangs = hangs
        gates = []
        original_init = Gate.__init__
        original_review = Gate.review_changes

        def init(gate, *args, **keywords):
            original_init(gate, *args, **keywords)
            gates.append(gate)

        async def review(gate, draft, changes, commands, doubt="", **keywords):
            self.results.append(await original_review(gate, draft, changes, commands, doubt, self.records))
            return self.results[-1]

        async def run_operator() -> str:
            """Run the scripted operator."""
            for event in self.events:
                gates[-1]._emit(event)
            if self.hangs:
                await asyncio.Event().wait()
            if output_path:
                self.approved_records = await gates[-1].review_records(records, output_path)
            return "Finished."

        monkeypatch.setattr(Gate, "__init__", init)
        monkeypatch.setattr(Gate, "review_changes", review)
        self.tools = [run_operator, "list_files", "move_file", "delete_file", "write_file"]
