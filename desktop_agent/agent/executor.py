"""Runs the tool calls of one task on its draft. Every call is validated, approved if necessary, and audited."""

import asyncio
import importlib
import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from desktop_agent.agent.gate import Gate
from desktop_agent.agent.tool_selection import LOAD_TOOLS, build_loader, run_script
from desktop_agent.core import formatting
from desktop_agent.core.changes import Change
from desktop_agent.core.concurrency import await_if_needed, await_shielded
from desktop_agent.core.errors import AgentError, ToolError
from desktop_agent.core.events import StatusEvent
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.core.messages import NO_OUTPUT, Call, Json
from desktop_agent.execution.session import ExecutionSession
from desktop_agent.execution.tool_place import ToolPlace
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.places.provider import ComputeError, UnavailableError
from desktop_agent.scripting.catalog import add_function_bindings, select_script_functions
from desktop_agent.scripting.compat import Script
from desktop_agent.tools.base import Context, Effect, Tool
from desktop_agent.tools.commands import is_routed, is_user_defined
from desktop_agent.tools.output_pager import OutputPager
from desktop_agent.workspace.draft import Entries
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.loss_guard import guard_documents

if TYPE_CHECKING:
    from desktop_agent.scripting.runner import ScriptRunner

_EXECUTE_CODE = "execute_code"
_MAX_MODEL_NOTES = 10
_PARTIAL_OUTPUT = "The model saw only a part of one long result, so the answer may be incomplete."


@dataclass(frozen=True)
class ToolResult:
    content: str  # for the model
    ok: bool
    summary: str  # for the user
    changes: tuple[Change, ...] = ()
    printed: bool = True  # whether `content` has output that the model should read and act on
    output: str = ""  # `content` without notes and without the summary of changes
    evidence: OperatorResult | None = None
    doubts: tuple[str, ...] = ()  # for the user: the call's warnings and the doubts of its evidence


@dataclass(frozen=True)
class Checkpoint:
    """A state that the executor can return to, unless an external action followed it."""

    entries: Entries
    commands: tuple[str, ...]
    question: tuple[str, tuple[str, ...]] | None
    external_action_count: int  # the number of external actions so far


@dataclass(frozen=True)
class _UnprintedValue:
    """The value of the last expression of a script that printed nothing."""

    text: str


class ToolExecutor:
    def __init__(
        self,
        tools: Mapping[str, Tool],
        workspace: Workspace,
        session: ExecutionSession,
        gate: Gate,
        context: Context,
        operators: OperatorContext,
    ) -> None:
        self.tools = tools
        self.workspace = workspace
        self.draft = workspace.draft
        self.context = context
        self.external_actions = context.external_actions
        self.commands: list[str] = []
        self.question: tuple[str, tuple[str, ...]] | None = None
        self._session = session
        self._gate = gate
        self._audit = gate.audit
        self._injected = {Workspace: workspace, ExecutionSession: session, Context: context, OperatorContext: operators}
        self._pager = OutputPager(context.max_result_chars, can_continue="read_file" in tools)
        self._script_runner: ScriptRunner | None = None
        self._fatal_error: Exception | None = None

    @property
    def denial_count(self) -> int:
        return self._gate.denial_count

    def list_doubts(self) -> list[str]:
        """What the user should know about this task's results, for the final answer."""
        return [_PARTIAL_OUTPUT] if self._pager.has_unread_parts else []

    def create_checkpoint(self) -> Checkpoint:
        return Checkpoint(self.draft.create_snapshot(), tuple(self.commands), self.question, len(self.external_actions))

    def rewind(self, checkpoint: Checkpoint) -> None:
        self.draft.restore_snapshot(checkpoint.entries)
        self.commands = list(checkpoint.commands)
        self.question = checkpoint.question

    async def run(self, call: Call) -> ToolResult:
        """A failure is a result too. A failed call that only changes the draft is rolled back."""
        self.workspace.take_messages()  # those from planning do not belong to this call
        checkpoint = self.create_checkpoint()
        tool = self._find_tool(call.name)
        ok = True
        try:
            value = await self._invoke_call(call)
        except asyncio.CancelledError:
            self.rewind(checkpoint)
            raise
        except Exception as error:
            ok = False
            value = _describe_error(error)
            if tool and tool.effect is Effect.DRAFT:
                self._try_rewind(checkpoint)
        if fatal_error := self._fatal_error:  # stored, because a script could have caught it
            self._fatal_error = None
            if not isinstance(fatal_error, UnavailableError):
                self.rewind(checkpoint)
            raise fatal_error
        changes: tuple[Change, ...] = ()
        if self.draft.entries != checkpoint.entries:
            try:
                await self._run_blocking(guard_documents, self.workspace, checkpoint.entries, self.context.requests[-1])
            except ToolError as error:
                ok = False
                value = str(error)
            changes = tuple(await self._run_blocking(self.draft.get_changes, checkpoint.entries))
        return self._build_result(call, tool, value, changes, ok=ok)

    def _find_tool(self, name: str) -> Tool | None:
        if name in self.tools or not self.tools:
            return self.tools.get(name)
        if name == LOAD_TOOLS:
            return build_loader(self.tools)
        return run_script if name == run_script.name else None

    def _try_rewind(self, checkpoint: Checkpoint) -> bool:
        """Rewind unless an external action happened since `checkpoint`."""
        can_rewind = len(self.external_actions) == checkpoint.external_action_count
        if can_rewind:
            self.rewind(checkpoint)
        return can_rewind

    def _build_result(
        self, call: Call, tool: Tool | None, value: Any, changes: tuple[Change, ...], *, ok: bool
    ) -> ToolResult:
        text = _format_value(value)
        is_silent = isinstance(value, _UnprintedValue) and (bool(changes) or not text)
        output = "" if is_silent else self._pager.limit_output(text, keep_end=not ok)
        messages = self.workspace.take_messages()
        evidence = value if isinstance(value, OperatorResult) else None
        lines = [output, *messages.model_notes[:_MAX_MODEL_NOTES]]
        summary = _summarize_call(tool, call) if tool and ok else "A step did not work"
        if changes and tool and (tool is run_script or tool.effect is Effect.RUN):
            lines.append(f"{formatting.summarize_changes(changes, past=True)}.")
            summary = f"Drafted: {formatting.summarize_changes(changes)}" if ok else summary
        return ToolResult(
            content="\n".join(filter(None, lines)) or NO_OUTPUT,
            ok=ok,
            summary=summary,
            changes=changes,
            printed=not is_silent,
            output=output,
            evidence=evidence,
            doubts=tuple(dict.fromkeys([*messages.user_warnings, *(evidence.doubts if evidence else ())])),
        )

    async def _invoke_call(self, call: Call) -> Any:
        await asyncio.to_thread(self._audit.log_call, call.name, call.args)
        try:
            value = await self._dispatch_call(call)
        except BaseException as error:
            self._audit.log_result(call.name, ok=False, value=error)
            if isinstance(error, Exception) and _is_fatal_error(error, self.tools.get(call.name)):
                self._fatal_error = error
            raise
        is_wrapped = isinstance(value, OperatorResult | _UnprintedValue)
        await asyncio.to_thread(self._audit.log_result, call.name, ok=True, value=value.text if is_wrapped else value)
        return value

    async def _dispatch_call(self, call: Call) -> Any:
        if call.problem:
            raise ToolError(call.problem)
        tool = self._find_tool(call.name)
        if tool is None:
            raise ToolError(f"There is no tool {call.name}. There are: {', '.join(self.tools) or 'none'}.")
        if tool is run_script:
            if not isinstance(code := call.args.get("code"), str):
                raise ToolError("Give the script as `code`.")
            return await self._run_script(code)
        args = await asyncio.to_thread(tool.validate, call.args)
        if tool.name == "read_file" and args.get("path") in self._pager:
            return self._pager.read_part(args["path"], args.get("part", 1))
        if tool.name == _EXECUTE_CODE and not is_user_defined(tool) and self._session.place.backend.is_here:
            args["code"] = add_function_bindings(args["code"], self.tools)
        return await self._run_tool(tool, args, _summarize_call(tool, call))

    async def _run_tool(self, tool: Tool, args: Json, summary: str) -> Any:
        session = self._session
        if tool.effect is Effect.OUTSIDE and tool.asks:
            question = await asyncio.to_thread(tool.asks, **args)
            await self._gate.approve_external_action(*question)
            if await asyncio.to_thread(tool.asks, **args) != question:
                raise ToolError("It changed while the user was being asked, so nothing was done.")
        if tool.name in session.place.commands:
            await self._approve_run(await session.render_template(tool.name, args))
            return await session.run_template(tool.name, args)
        # A tool that asks through its `Context` records its own action, once that is allowed.
        if tool.effect is Effect.OUTSIDE and (tool.asks or Context not in tool.injected.values()):
            self.external_actions.append(summary)
        if session.router and is_routed(tool):
            return await self._route_call(session.router, tool, args)
        if is_user_defined(tool) and (warning := session.place.warn_of(tool.name)):
            session.emit(StatusEvent(warning, "notice"))
        return await self._call_function(tool, args)

    async def _approve_run(self, text: str, *, is_approved: bool = False) -> None:
        isolation = await self._session.get_isolation()
        await self._session.prepare()
        if not (is_approved and isolation.is_contained):
            await self._gate.approve_command(text, isolation)
        self.commands.append(text)
        if not isolation.is_contained:
            condition = f"with {isolation.network}" if isolation.sandbox else "without a sandbox"
            self.external_actions.append(f"Ran {condition}: {text}")

    async def _route_call(self, place: ToolPlace, tool: Tool, args: Json) -> Any:
        """Pass a call to the library user's `place`. Unless that delegates back, the effects are not in the draft."""
        is_delegated = False

        async def run_locally() -> Any:
            nonlocal is_delegated
            is_delegated = True
            return await self._call_function(tool, args, is_approved=True)

        if tool.effect is Effect.RUN:
            await self._gate.approve_script(_get_source_text(args))
        try:
            return await await_if_needed(place.run_tool(tool.name, dict(args), run_locally))
        finally:
            if not is_delegated and tool.effect in (Effect.DRAFT, Effect.RUN):
                self.external_actions.append(f"{place.place_name} ran {tool.name}")

    async def _call_function(self, tool: Tool, args: Json, *, is_approved: bool = False) -> Any:
        if tool.effect is Effect.RUN:
            await self._approve_run(_get_source_text(args), is_approved=is_approved)
        injected = {name: self._injected[annotation] for name, annotation in tool.injected.items()}
        function = tool.bind_arguments(args | injected)
        if inspect.iscoroutinefunction(tool.function):
            return await function()
        value = await (self._run_blocking(function) if injected else asyncio.to_thread(function))
        return await await_if_needed(value)  # a synchronous decorator can wrap a coroutine function

    async def _run_script(self, code: str) -> str | _UnprintedValue:
        """Use the contained interpreter, or sandboxed Python for a module or a feature that it lacks."""
        runner = await self._get_script_runner()
        from desktop_agent.scripting.interpreter import ScriptError

        script = runner.parse_script(code)
        if script.missing_modules:
            return await self._run_in_full_python(script, f"There is no {script.missing_modules[0]} here.")
        await self._gate.approve_script(code)
        initial_checkpoint = self.create_checkpoint()
        self.commands.append(code)
        checkpoint = self.create_checkpoint()
        try:
            output = await runner.run_script(script, lambda: self._try_rewind(checkpoint))
        except ScriptError as error:
            if not error.is_unsupported_feature or not self._try_rewind(initial_checkpoint):
                raise
            return await self._run_in_full_python(script, error.cause)
        return output.text if output.has_printed else _UnprintedValue(output.text)

    async def _run_in_full_python(self, script: Script, reason: str) -> str | _UnprintedValue:
        if _EXECUTE_CODE not in self.tools:
            raise ToolError(f"{reason} Use the built-in functions.")
        if not (await self._session.get_isolation()).sandbox:
            raise ToolError(f"{reason} Use the built-in functions, or execute_code, which the user must approve.")
        available = select_script_functions(self.tools) if self._session.place.backend.is_here else {}
        if unavailable := [name for name in script.used_functions if name not in available]:
            raise ToolError(f"{reason} execute_code is full Python, but lacks {unavailable[0]}(). Use two scripts.")
        self._session.retries_before_install = True
        imports = [line for line in script.list_implicit_imports().values() if line.startswith(("import", "from"))]
        call = Call(_EXECUTE_CODE, {"code": "\n".join([*imports, script.code])})
        return str(await self._invoke_call(call)) or _UnprintedValue("")

    async def _get_script_runner(self) -> ScriptRunner:
        if self._script_runner is None:
            module = await asyncio.to_thread(importlib.import_module, "desktop_agent.scripting.runner")
            self._script_runner = module.ScriptRunner(
                self.tools,
                self.workspace,
                self.context.config.limits or ResourceLimits(),
                invoke_tool=self._invoke_call,
                audit_call=self._audit.log_call,
                ask_user=self._record_question,
            )
        return self._script_runner

    def _record_question(self, question: Any, choices: Any = ()) -> None:
        self.question = str(question), tuple(map(str, choices))

    async def _run_blocking(self, function: Callable[..., Any], *args: Any) -> Any:
        return await await_shielded(asyncio.to_thread(function, *args), self.draft.cancel_event.set)


def _get_source_text(args: Json) -> str:
    return str(args.get("command") or args.get("code"))


def _is_fatal_error(error: Exception, tool: Tool | None) -> bool:
    """Whether `error` is for the user, and not a result for the model."""
    is_operator = tool is not None and OperatorContext in tool.injected.values()
    if isinstance(error, ComputeError | UnavailableError):
        return isinstance(error, UnavailableError)
    return is_operator and isinstance(error, AgentError)


def _describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, ToolError | ComputeError) else f"{type(error).__name__}: {error}"


def _format_value(value: Any) -> str:
    if isinstance(value, OperatorResult | _UnprintedValue):
        return value.text
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, default=str, ensure_ascii=False)


def _summarize_call(tool: Tool, call: Call) -> str:
    fields: Json = {
        name: formatting.escape_to_one_line(str(value))[:80] for name, value in call.args.items() if value != "."
    }
    return tool.says.format_map(defaultdict(lambda: "the folder", fields))
