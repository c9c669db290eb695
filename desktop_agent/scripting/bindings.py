"""The host side of one script run: its functions, modules and file system, which share one write buffer."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from desktop_agent.core.messages import Json
from desktop_agent.scripting.catalog import select_script_functions
from desktop_agent.scripting.filesystem import DraftFilesystem
from desktop_agent.scripting.functions import tables
from desktop_agent.scripting.functions.base import ScriptContext, ScriptFunction, UnreadableFileError
from desktop_agent.scripting.modules import build_host_modules
from desktop_agent.scripting.surrogates import call_with_file_names
from desktop_agent.scripting.write_buffer import WriteBuffer
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.table_writer import convert_to_rows


class HostBindings:
    def __init__(
        self,
        context: ScriptContext,
        tool_names: Collection[str],
        tool_functions: Mapping[str, Callable[..., Any]],
        audit_call: Callable[[str, Json], None],
    ) -> None:
        """`tool_functions` call the agent's tools. A script function replaces a tool of the same name."""
        self._context = context
        self._audit_call = audit_call
        self._buffer = WriteBuffer()
        self._filesystem = DraftFilesystem(context, tool_names, self._buffer)
        self.last_read_error: UnreadableFileError | None = None
        self.functions: dict[str, Callable[..., Any]] = {
            name: partial(call_with_file_names, self._call_after_flush, function)
            for name, function in tool_functions.items()
        }
        for name, function in select_script_functions(tool_names).items():
            self.functions[name] = partial(
                call_with_file_names, self._record_read_error, self._call_script_function, function
            )
        self.modules = build_host_modules(context.workspace, tool_names)
        self.modules["shutil"] = {
            name: partial(call_with_file_names, self._call_shutil, name, function)
            for name, function in self.modules["shutil"].items()
        }

    def handle_os_call(self, **request: Any) -> Any:
        return self._record_read_error(self._filesystem, **request)

    def flush_writes(self) -> None:
        self._buffer.flush_all()

    def _record_read_error(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except UnreadableFileError as error:
            self.last_read_error = error
            raise

    def _call_after_flush(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._buffer.flush_all()
        return function(*args, **kwargs)

    def _call_shutil(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._audit_call(f"shutil.{name}", {"args": list(map(str, args))} | kwargs)
        return self._call_after_flush(function, *args, **kwargs)

    def _call_script_function(self, function: ScriptFunction, /, *args: Any, **kwargs: Any) -> Any:
        self._context.workspace.draft.raise_if_cancelled()
        names = (parameter.name for parameter in function.parameters)
        public_kwargs = {name: value for name, value in kwargs.items() if not name.startswith("_")}
        self._audit_call(function.name, dict(zip(names, args, strict=False)) | public_kwargs)
        match args:
            case (str(path), content) if function.name == "append" and not kwargs and get_suffix(path) in TABLES:
                return self._append_rows(path, content)
        if function.is_per_file:
            self._buffer.flush_paths(args)
        else:
            self._buffer.flush_all()
        return function(self._context, *args, **kwargs)

    def _append_rows(self, path: str, content: Any) -> None:
        """The first call writes at once, so that the table exists and has its columns. Later rows are buffered."""
        if self._buffer.get_writer(path) == self._write_rows:
            self._buffer.add_items(path, self._write_rows, convert_to_rows(content))
        else:
            self._buffer.add_items(path, self._write_rows, [])
            tables.append_content(self._context, path, content)

    def _write_rows(self, path: str, rows: list[Any]) -> None:
        if rows:
            tables.append_content(self._context, path, rows)
