"""Runs scripts in pydantic-monty, which can reach only the host bindings that it is given."""

import contextlib
import re
import threading
from dataclasses import dataclass

import psutil
import tzlocal
from pydantic_monty import ExternalModule, Monty, MontyError, MontyRuntimeError, OSPolicy, ResourceLimits

from desktop_agent.core import limits
from desktop_agent.core.errors import ToolError
from desktop_agent.scripting.bindings import HostBindings
from desktop_agent.scripting.compat import PRELUDE, Script
from desktop_agent.scripting.row_identity import WRAPPED_FUNCTIONS, build_wrapper_source

_MAX_OUTPUT_CHARS = 1_000_000
_MAX_SECONDS = 20
_MAX_HOST_CALLS = 10_000_000
_UNSUPPORTED_FEATURE = re.compile(r"NotImplementedError|not yet support|Monty does not support|unknown encoding")


class ScriptError(ToolError):
    """A script raised an exception. `cause` is its type and message."""

    def __init__(self, output: str, cause: str) -> None:
        super().__init__(output + cause)
        self.cause = cause

    @property
    def is_unsupported_feature(self) -> bool:
        """Whether CPython could have run the script further."""
        return bool(_UNSUPPORTED_FEATURE.search(self.cause))


@dataclass(frozen=True)
class ScriptOutput:
    text: str  # what the script printed, or else the value of its last expression
    has_printed: bool


class Interpreter:
    """The interpreter of one task. Variables persist from one successful script to the next."""

    def __init__(self, resource_limits: limits.ResourceLimits) -> None:
        self._limits: ResourceLimits = {
            "max_feed_duration_secs": min(resource_limits.timeout_seconds, _MAX_SECONDS),
            "max_memory": resource_limits.memory_mb << 20 or None,
            "max_suspensions": _MAX_HOST_CALLS,
        }
        self._session_state: bytes | None = None
        self._worker_pid: int | None = None
        self._lock = threading.Lock()

    def run_script(self, script: Script, bindings: HostBindings) -> ScriptOutput:
        """This blocks."""
        chunks: list[str] = []
        char_count = 0

        def collect_output(_stream: str, text: str) -> None:
            nonlocal char_count
            char_count += len(text)
            if char_count > _MAX_OUTPUT_CHARS:
                self.interrupt()
            else:
                chunks.append(text)

        functions = bindings.functions | {f"_host_{name}": item for name, item in bindings.functions.items()}
        functions |= {f"_unwrapped_{name}": functions[name] for name in WRAPPED_FUNCTIONS if name in functions}
        modules = {name: ExternalModule(attributes) for name, attributes in bindings.modules.items()}
        os_policy = OSPolicy(timezone=tzlocal.get_localzone_name() or "utc", sleep="zero")
        with (
            Monty() as pool,
            pool.checkout(limits=self._limits, os_policy=os_policy, external_modules=modules) as session,
        ):
            try:
                if self._session_state:
                    session.load_session(self._session_state)
                else:
                    session.feed_run(PRELUDE + build_wrapper_source(bindings.functions))
                self._worker_pid = session.worker_pid
                value = session.feed_run(
                    script.translate(),
                    external_lookup=functions,
                    print_callback=collect_output,
                    os=bindings.handle_os_call,
                )
                bindings.flush_writes()
                self._session_state = session.dump()
            except MontyError as error:
                if char_count > _MAX_OUTPUT_CHARS:
                    raise ScriptError("".join(chunks), "\nIt printed too much. Print only the result.") from error
                raise ScriptError("".join(chunks), _describe_error(error)) from error
            finally:
                with self._lock:
                    self._worker_pid = None
        text = "".join(chunks) if chunks or value is None else str(value)
        return ScriptOutput(text.rstrip(), has_printed=bool(chunks))

    def interrupt(self) -> None:
        with self._lock, contextlib.suppress(psutil.Error):
            if self._worker_pid:
                psutil.Process(self._worker_pid).kill()


def _describe_error(error: MontyError) -> str:
    if not isinstance(error, MontyRuntimeError):
        return str(error)
    message = error.display("type-msg")
    if message.startswith("Exception: "):  # a ToolError, whose message is complete
        return message.removeprefix("Exception: ")
    frames = error.traceback()
    source_line = (frames[0].source_line or "").strip() if frames else ""
    return f"{message}\nIn: {source_line[:200]}" if source_line else message
