"""Runs the scripts of one task in the contained interpreter, on a worker thread."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from desktop_agent.core import formatting
from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.errors import ToolError
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import Call, Json
from desktop_agent.operators.context import OperatorResult
from desktop_agent.scripting.bindings import HostBindings
from desktop_agent.scripting.catalog import select_script_functions
from desktop_agent.scripting.compat import Script
from desktop_agent.scripting.functions.base import FileListings, ScriptContext, UnreadableFileError
from desktop_agent.scripting.interpreter import Interpreter, ScriptError, ScriptOutput
from desktop_agent.tools.base import Tool
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.table_session import TableSession

_MAX_LISTED_NAMES_CHARS = 200


class ScriptRunner:
    def __init__(
        self,
        tools: Mapping[str, Tool],
        workspace: Workspace,
        limits: ResourceLimits,
        *,
        invoke_tool: Callable[[Call], Awaitable[Any]],
        audit_call: Callable[[str, Json], None],
        ask_user: Callable[..., None],
    ) -> None:
        self._tools = tools
        self._workspace = workspace
        self._invoke_tool = invoke_tool
        self._audit_call = audit_call
        self._interpreter = Interpreter(limits)
        self._table_session = TableSession(workspace)
        self._loop = asyncio.get_running_loop()
        self._tool_tasks: set[asyncio.Task[Any]] = set()
        self._functions: dict[str, Callable[..., Any]] = {
            name: partial(self._call_tool, tool) for name, tool in tools.items()
        }
        self._functions["ask"] = ask_user
        if "execute_command" in tools:
            self._functions["run"] = self._functions["execute_command"]

    def parse_script(self, code: str) -> Script:
        return Script(code, [*self._functions, *select_script_functions(self._tools)])

    async def run_script(self, script: Script, try_rewind: Callable[[], bool]) -> ScriptOutput:
        """If a listed file turns out to be unreadable, rewind and run again with that file left out of listings.

        `try_rewind` restores the state before the script, and returns False if the script had external effects.
        """
        excluded_paths: frozenset[str] = frozenset()
        while True:
            context = ScriptContext(self._workspace, self._table_session, FileListings(excluded_paths))
            bindings = HostBindings(context, self._tools, self._functions, self._audit_call)
            try:
                output = await self._run_blocking(self._interpreter.run_script, script, bindings)
            except ScriptError as error:
                read_error = bindings.last_read_error
                if not read_error or str(read_error) not in error.cause:
                    raise
                unreadable_paths = await self._run_blocking(self._find_unreadable_paths, read_error, context.listings)
                if not unreadable_paths or not try_rewind():
                    raise
                excluded_paths |= unreadable_paths
            else:
                self._report_excluded_paths(excluded_paths)
                return output

    def _find_unreadable_paths(self, error: UnreadableFileError, listings: FileListings) -> set[str]:
        """The failed file and the unreadable ones of its type, so that there is one rerun for each file type.

        The set is empty if the script named the file itself, or if its listing would have no file left.
        """
        listing = next((paths for paths in reversed(listings.listings) if error.path in paths), None)
        if listing is None:
            return set()
        unreadable_paths = {error.path}
        sources = dict(self._workspace.sources)
        for path in listing[listing.index(error.path) + 1 :]:
            if get_suffix(path) == get_suffix(error.path) and self._workspace.exists(path):
                try:
                    error.reader(path)
                except ToolError:
                    self._workspace.draft.raise_if_cancelled()
                    unreadable_paths.add(path)
        self._workspace.sources = sources
        return unreadable_paths if len(unreadable_paths) < len(listing) else set()

    def _report_excluded_paths(self, paths: frozenset[str]) -> None:
        for path in sorted(paths):
            self._workspace.sources.pop(path, None)
            self._workspace.unread[path] = None
        if paths:
            names = formatting.truncate_middle(", ".join(sorted(paths)), _MAX_LISTED_NAMES_CHARS)
            count = formatting.format_count(len(paths), "file")
            self._workspace.model_notes.append(f"{count} could not be read, so the script skipped: {names}.")

    async def _run_blocking[T](self, function: Callable[..., T], *args: Any) -> T:
        return await await_shielded(asyncio.to_thread(function, *args), self._cancel_script)

    def _cancel_script(self) -> None:
        self._workspace.draft.cancel_event.set()
        self._interpreter.interrupt()
        for task in self._tool_tasks:
            task.cancel()

    def _call_tool(self, tool: Tool, /, *args: Any, **kwargs: Any) -> Any:
        """Called on the script's thread. The tool runs on the event loop."""
        call = Call(tool.name, dict(zip(tool.parameters, args, strict=False)) | kwargs)
        value = asyncio.run_coroutine_threadsafe(self._invoke_cancellable(call), self._loop).result()
        if isinstance(value, OperatorResult):
            return self._convert_operator_result(value)
        return json.loads(json.dumps(value, default=str))

    def _convert_operator_result(self, result: OperatorResult) -> str | list[dict[str, str]]:
        for doubt in result.doubts:
            self._workspace.warn(doubt)
        if not result.records:
            return result.text
        return [
            {"path": record.path} | {field.name: field.text for field in record.fields} for record in result.records
        ]

    async def _invoke_cancellable(self, call: Call) -> Any:
        task = asyncio.current_task()
        assert task
        self._tool_tasks.add(task)
        try:
            self._workspace.draft.raise_if_cancelled()
            return await self._invoke_tool(call)
        finally:
            self._tool_tasks.discard(task)
