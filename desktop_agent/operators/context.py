"""The inputs and the result that all operators share."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from desktop_agent.core.concurrency import await_shielded
from desktop_agent.core.events import Emit, ProgressEvent
from desktop_agent.core.evidence import Citation, Record
from desktop_agent.operators.inference import Inference
from desktop_agent.workspace.files import Workspace

if TYPE_CHECKING:
    from desktop_agent.operators.query.result import QueryResult

type ReviewRecords = Callable[[Sequence[Record], str], Awaitable[Sequence[Record]]]


@dataclass(frozen=True)
class OperatorResult:
    text: str
    citations: tuple[Citation, ...] = ()
    records: tuple[Record, ...] = ()
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class OperatorContext:
    workspace: Workspace
    inference: Inference
    emit: Emit
    review_records: ReviewRecords

    async def run_blocking[**P, T](self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await await_shielded(asyncio.to_thread(function, *args, **kwargs), self.workspace.draft.cancel_event.set)

    async def run_query(self, sql: str) -> QueryResult:
        def run() -> QueryResult:
            from desktop_agent.operators.query import run_query  # sqlglot is slow to import

            return run_query(self.workspace, sql)

        return await self.run_blocking(run)

    async def map_files(self, paths: Sequence[str], process: Callable[[str], Awaitable[Record]]) -> list[Record]:
        """Apply `process` to each path and report progress. The records are in the order of `paths`."""
        records: dict[str, Record] = {}
        pending = iter(paths)
        start = time.monotonic()

        async def run_worker() -> None:
            for path in pending:
                record = records[path] = await process(path)
                seconds_left = (time.monotonic() - start) / len(records) * (len(paths) - len(records))
                outcome = ", ".join(filter(None, [*(field.text for field in record.fields), record.reason]))
                self.emit(ProgressEvent(len(records), len(paths), seconds_left, path, outcome))

        self.emit(ProgressEvent(0, len(paths)))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.inference.concurrency):
                    group.create_task(run_worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [records[path] for path in paths]
