"""Imports that must not block the UI thread."""

import asyncio
from importlib import import_module
from types import ModuleType


async def import_in_thread(module: str) -> ModuleType:
    """Import `desktop_agent.<module>` in a worker thread."""
    return await asyncio.to_thread(import_module, f"desktop_agent.{module}")
