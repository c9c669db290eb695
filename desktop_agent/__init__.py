"""A desktop agent that does tasks on your files, shows each change first and can undo it."""

import importlib.util
import logging
from typing import TYPE_CHECKING

logging.getLogger(__name__).addHandler(logging.NullHandler())

if TYPE_CHECKING:
    from desktop_agent.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The library loads on first use, so that the window and our child processes import only what they need."""
        if name != "__all__" and (name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}")):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("desktop_agent.exports"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__")]
