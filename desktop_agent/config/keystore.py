"""API keys, named by their environment variable. A key saved for an `address` is valid only for that address.

`find`, `save` and `delete` may block indefinitely on the keyring's unlock prompt. `source` never uses the keyring.
"""

import asyncio
import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Literal

from desktop_agent import config
from desktop_agent.core.errors import SetupError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "desktop-agent"
_SECRET_NAME = re.compile(r"(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD)(_|$)", re.IGNORECASE)


def find_key(name: str, address: str = "") -> str | None:
    """From the environment, then `.env`, then the keyring. A saved key that cannot be read is a `SetupError`."""
    if get_key_source(name, address) == "variable":
        return (config.get_variable(name) or "").strip()
    try:
        with _open_keyring("The saved key cannot be read", name) as keyring:
            return keyring.get_password(_SERVICE, _get_entry_name(name, address))
    except SetupError:
        if _is_saved(name, address):
            raise
        return None


def get_key_source(name: str, address: str = "") -> Literal["variable", "keyring"] | None:
    """The key's source. An untrusted `.env` does not override a key in the keyring."""
    saved = _is_saved(name, address)
    if config.get_variable(name) and not (saved and config.is_untrusted(name)):
        return "variable"
    return "keyring" if saved else None


def save_key(name: str, value: str, address: str = "") -> None:
    if not value.strip():
        raise SetupError("The key is empty. Copy it again, then paste it.")
    with _open_keyring("The key was not saved", name) as keyring:
        keyring.set_password(_SERVICE, _get_entry_name(name, address), value.strip())
    config.update_setting("saved_keys", lambda names: sorted({*names, _get_entry_name(name, address)}))


def delete_key(name: str, address: str = "") -> None:
    with _open_keyring("The key was not removed", name) as keyring:
        if keyring.get_password(_SERVICE, _get_entry_name(name, address)) is not None:
            keyring.delete_password(_SERVICE, _get_entry_name(name, address))
    config.update_setting(
        "saved_keys", lambda names: [other for other in names if other != _get_entry_name(name, address)]
    )


def get_keyring_name() -> str:
    """The name of the active keyring; `SetupError` if there is none. It never prompts to unlock."""
    with _open_keyring("Keys for cloud services cannot be saved", "of its service") as keyring:
        return str(keyring.name)


async def run_in_daemon_thread[T](function: Callable[..., T], *args: object) -> T:
    """Like `asyncio.to_thread`, but on a daemon thread: an unlock prompt blocks neither cancellation nor exit."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def remove_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` without the variables that look like secrets, for a child process."""
    return {name: value for name, value in environment.items() if not _SECRET_NAME.search(name)}


def _get_entry_name(name: str, address: str) -> str:
    return f"{name} {address}".strip()


def _is_saved(name: str, address: str) -> bool:
    return _get_entry_name(name, address) in config.read_settings().saved_keys


@contextlib.contextmanager
def _open_keyring(failure: str, name: str) -> Iterator[KeyringBackend]:
    import keyring
    from keyring.backends import chainer, fail, null
    from keyring.errors import NoKeyringError

    alternative = f"or start the app with the key in the environment variable {name}"
    try:
        configured = keyring.get_keyring()
        backend = configured.backends[0] if isinstance(configured, chainer.ChainerBackend) else configured
        # The null backend discards keys, and the backends of keyrings.alt write them to a file.
        if isinstance(backend, fail.Keyring | null.Keyring) or type(backend).__module__.startswith("keyrings.alt"):
            raise NoKeyringError
        yield backend
    except NoKeyringError as error:
        raise SetupError(
            f"{failure}: this computer has no keyring, and keys are never written to a plain file. "
            f"Install GNOME Keyring or KWallet, {alternative}."
        ) from error
    except Exception as error:  # D-Bus and Windows have errors of their own
        raise SetupError(f"{failure}: the keyring is locked or does not answer. Unlock it, {alternative}.") from error
