"""One run of one server, on its own thread and event loop, so that it outlives tasks and blocks none."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Literal

from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.core.messages import Json
from desktop_agent.tools.mcp import secrets, server_store
from desktop_agent.tools.mcp.entries import Server

if TYPE_CHECKING:
    from mcp import Client

State = Literal["starting", "running", "stopped", "failed"]
START_TIMEOUT_SECONDS = 90.0  # npx and uvx download a server the first time
CALL_TIMEOUT_SECONDS = 120.0
_STOP_TIMEOUT_SECONDS = 10
_MAX_LOG_LINES = 500


class Connection:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.started_at = time.monotonic()
        self.state: State = "starting"
        self.problem = ""
        self.log: deque[str] = deque(maxlen=_MAX_LOG_LINES)
        self.tool_specs: list[server_store.ToolSpec] | None = None
        self._startup_done: Future[None] = Future()
        self._startup_done.set_running_or_notify_cancel()  # one waiter's cancellation must not affect the others
        self._redact: Callable[[str], str] = str
        self._client: Client | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._cancel: Callable[[], object] = lambda: None
        self._thread = threading.Thread(target=self._run, name=f"mcp {server.name}", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self.state in ("starting", "running")

    async def wait_for_startup(self, seconds: float) -> None:
        """Wait until it runs or has failed, but no longer than `seconds` from its start."""
        with contextlib.suppress(TimeoutError):
            remaining_seconds = self.started_at + seconds - time.monotonic()
            await asyncio.wait_for(asyncio.wrap_future(self._startup_done), remaining_seconds)

    async def require_running(self) -> None:
        await self.wait_for_startup(START_TIMEOUT_SECONDS + _STOP_TIMEOUT_SECONDS)
        if self.state != "running":
            raise ToolError(f"{self.server.name} could not start. {self.problem or 'It was stopped, or is waiting.'}")

    async def call(self, tool: str, args: Json) -> str:
        """Call `tool` from any event loop. A call is never retried, as it may have had effects before it failed."""
        task = asyncio.current_task()
        caveat = "It may have done some of the work. It starts afresh when it is next used."
        try:
            async with asyncio.timeout(CALL_TIMEOUT_SECONDS):
                return self._redact(await asyncio.wrap_future(self._submit_call(tool, args)))
        except ToolError as error:
            raise ToolError(self._redact(str(error))) from None
        except TimeoutError:
            self.stop(f"It did not answer within {CALL_TIMEOUT_SECONDS:g} seconds.")
        except ConnectionError, RuntimeError, asyncio.CancelledError:  # the server and its event loop have ended
            if task and task.cancelling():
                raise
            self.stop("It ended in the middle of a call.")
        raise ToolError(f"{self.server.name} gave no result. {self.problem} {caveat}")

    def stop(self, problem: str = "") -> None:
        """Stop the server from any thread, without waiting."""
        if self.is_alive:
            self.problem = self._redact(problem)
            self.state = "failed" if problem else "stopped"
            self._log(problem or "Stopped.")
        self._call_on_loop(self._cancel)

    def join(self) -> None:
        if self._loop:  # otherwise it has started nothing, and may be waiting on the keyring's prompt
            self._thread.join(_STOP_TIMEOUT_SECONDS)

    def _submit_call(self, tool: str, args: Json) -> Future[str]:
        from desktop_agent.tools.mcp import protocol

        assert self._client and self._loop
        request = protocol.call(self._client, tool, args)
        try:
            return asyncio.run_coroutine_threadsafe(request, self._loop)
        except RuntimeError:  # the event loop has closed
            request.close()
            raise

    def _log(self, line: str) -> None:
        self.log.append(f"{time.strftime('%H:%M:%S')} {self._redact(line.rstrip())}")

    def _call_on_loop(self, function: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            if self._loop:
                self._loop.call_soon_threadsafe(function)

    def _run(self) -> None:
        from desktop_agent.tools.mcp import protocol

        try:
            resolved_server = secrets.resolve_secrets(self.server)
            self._redact = secrets.SecretRedactor(resolved_server)
            asyncio.run(self._serve(resolved_server))
        except Exception as error:  # any failure of a server is reported as its status
            self.stop(protocol.describe_error(error, self.server))
        finally:
            self.stop(f"It did not start within {START_TIMEOUT_SECONDS:g} seconds. See its log.")
            if not self._startup_done.done():
                self._startup_done.set_result(None)

    async def _stop_when_offline(self) -> None:
        """Poll the Offline setting, which another process may change."""
        with contextlib.suppress(SetupError):
            while True:
                self.server.require_online()
                await asyncio.sleep(1)
        self.stop()

    async def _serve(self, resolved_server: Server) -> None:
        import anyio

        from desktop_agent.tools.mcp import protocol

        tools_changed = asyncio.Event()
        # Unlike task cancellation, a cancel scope lets the library shut the server's processes down cleanly.
        with anyio.move_on_after(START_TIMEOUT_SECONDS) as scope:
            self._cancel = scope.cancel
            self._loop = asyncio.get_running_loop()
            if not self.is_alive:
                return
            self._offline_watcher = asyncio.create_task(self._stop_when_offline())
            async with protocol.connect(
                resolved_server, self._log, lambda: self._call_on_loop(tools_changed.set)
            ) as self._client:
                while True:  # listing the tools again also detects a dead server
                    self.tool_specs = await protocol.list_tool_specs(self._client, self._log)
                    server_store.save_tool_specs(self.server, self.tool_specs)
                    if self.state == "starting":
                        self.state = "running"
                        scope.deadline = float("inf")
                        self._log("Connected.")
                        self._startup_done.set_result(None)
                    await tools_changed.wait()
                    await asyncio.sleep(0.2)  # changes come in bursts
                    tools_changed.clear()
