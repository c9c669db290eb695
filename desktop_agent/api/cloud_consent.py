"""Requesting consent before a directory's contents or a chat's history are first sent to a cloud model."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from desktop_agent import config
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.errors import RunStopped
from desktop_agent.core.events import Emit, StatusEvent
from desktop_agent.core.messages import Message
from desktop_agent.workspace.path_policy import PathPolicy

ConsentCallback = Callable[[Request], Awaitable[Decision]]


async def request_cloud_consent(
    cloud: str,
    path_policy: PathPolicy,
    history: Sequence[Message],
    request_decision: ConsentCallback | None,
    emit: Emit,
) -> None:
    """With `ask`, approval is required and is saved. Without it the caller chose the model, and gets a notice."""
    if not cloud:
        return
    directories = await asyncio.to_thread(_list_unshared_directories, cloud, path_policy)
    readers = [message.state.get("cloud") for message in history if message.role == "assistant"]
    # Messages exchanged with another model need consent, even if this provider received an earlier part of the chat.
    has_unsent_history = bool(readers) and readers[-1] != cloud
    if not has_unsent_history and not (directories and (request_decision or not readers)):
        return
    items = [f"the names of the files in {directory}, and whatever the model reads there" for directory in directories]
    if has_unsent_history:
        items.append("this chat so far, with what was read in it")
    items.append("your messages and what you attach")
    if request_decision is None:
        emit(StatusEvent(f"This model runs in the cloud, so {cloud} is sent {'; '.join(items)}.", "notice"))
        return
    details = "\n".join([f"{cloud} will be sent:", *(f"• {item}" for item in items)])
    if directories:
        details += "\n\nA yes is remembered for the folder. Take it back under Preferences, Approvals."
    request = Request(commands=(details,), act=f"Send this to {cloud}? It leaves this computer.", in_words=True)
    if not (await request_decision(request)).allowed:
        raise RunStopped("refused", f"Nothing was sent to {cloud}. Choose a model on this computer to go on.")
    await asyncio.to_thread(
        config.update_setting, "shared_folders", lambda shared: shared | {cloud: [*shared.get(cloud, []), *directories]}
    )


def _list_unshared_directories(cloud: str, path_policy: PathPolicy) -> list[str]:
    shared = config.read_settings().shared_folders.get(cloud, [])
    directories = [
        str(path_policy.root),
        *(item.path for item in path_policy.mounts.values() if os.path.isdir(item.path)),
    ]
    return [directory for directory in directories if not any(map(Path(directory).is_relative_to, shared))]
