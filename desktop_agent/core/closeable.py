"""A mixin that makes a class with `close` a synchronous and an asynchronous context manager."""

import asyncio
from abc import ABC, abstractmethod
from typing import Self


class Closeable(ABC):
    @abstractmethod
    def close(self) -> None:
        """This may block."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)
