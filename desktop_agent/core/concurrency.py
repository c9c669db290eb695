"""Helpers for awaiting callbacks and for work that cancellation must not interrupt."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import cast


async def await_if_needed[T](value: T | Awaitable[T]) -> T:
    """Resolve the return value of a callback that may be synchronous or asynchronous."""
    if inspect.isawaitable(value):
        return cast(T, await value)
    return value


async def await_shielded[T](awaitable: Awaitable[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """On cancellation, call `on_cancel`, wait for `awaitable` to finish, and then propagate the cancellation."""
    task = asyncio.ensure_future(awaitable)
    try:
        await asyncio.wait([task])  # `shield` would report an error raised after cancellation to the loop's handler
    except asyncio.CancelledError:
        on_cancel()
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError:
                continue
        if not task.cancelled():
            task.exception()
        raise
    return task.result()
