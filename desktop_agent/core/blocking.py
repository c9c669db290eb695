"""Synchronous wrappers of asynchronous code. They also work inside a running event loop."""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import Any

CallInCallerThread = Callable[[Callable[[], Any]], "asyncio.Future[Any]"]


def run_sync[T](start: Callable[[], Awaitable[T]]) -> T:
    async def yield_result() -> AsyncIterator[T]:
        yield await start()

    (result,) = iterate_sync(lambda _: yield_result())
    return result


def iterate_sync[T](start: Callable[[CallInCallerThread], AsyncIterator[T]]) -> Generator[T]:
    """Iterate on an event loop in another thread, with the caller's context variables.

    `start` receives a function that runs a callable in the caller's thread, where Ctrl-C works.
    """
    messages: queue.SimpleQueue[Future[Any] | tuple[T] | partial[None]] = queue.SimpleQueue()
    cancel_callback: Future[Callable[[], object]] = Future()

    def call_in_caller(function: Callable[[], Any]) -> asyncio.Future[Any]:
        future: Future[Any] = Future()
        messages.put(partial(_run_into_future, future, function))
        return asyncio.wrap_future(future)

    async def forward_items() -> None:
        task = asyncio.current_task()
        assert task
        cancel_callback.set_result(partial(asyncio.get_running_loop().call_soon_threadsafe, task.cancel))
        async for item in start(call_in_caller):
            messages.put((item,))

    def run_loop() -> None:
        completion: Future[None] = Future()
        _run_into_future(completion, lambda: asyncio.run(forward_items()), BaseException)
        messages.put(completion)

    thread = threading.Thread(target=run_loop, daemon=True, context=contextvars.copy_context())
    thread.start()
    try:
        while not isinstance(message := messages.get(), Future):
            if isinstance(message, tuple):
                yield message[0]
            else:
                message()
        message.result()
    finally:
        with contextlib.suppress(RuntimeError):  # the loop has already ended
            cancel_callback.result()()
        thread.join()


def _run_into_future(future: Future[Any], function: Callable[[], Any], caught: type[BaseException] = Exception) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except caught as error:
            future.set_exception(error)
