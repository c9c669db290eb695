"""The `desktop-agent` command."""

import argparse
import atexit
import contextlib
import gc
import io
import logging
import os
import subprocess
import sys
from dataclasses import replace
from logging.handlers import RotatingFileHandler
from pathlib import Path

from desktop_agent import config, terminal
from desktop_agent.cli import commands, models
from desktop_agent.cli.output import EventPrinter
from desktop_agent.config import bundle, login_shell
from desktop_agent.core.errors import AgentError, SetupError

log = logging.getLogger(__name__)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "desktop-agent", description="Does tasks on your files. With no action, opens the window."
    )
    action = parser.add_argument_group("actions").add_mutually_exclusive_group()
    action.add_argument("--task", metavar="TEXT", help="do one task; the answer goes to stdout")
    action.add_argument("--interactive", action="store_true", help="chat in the terminal")
    action.add_argument("--undo", action="store_true", help="take back the folder's last task")
    action.add_argument("--redo", action="store_true", help="restore the task that was undone last")
    action.add_argument("--history", action="store_true", help="list the folder's tasks and the size of the undo store")
    action.add_argument("--clear-undo", action="store_true", help="empty the undo store, for all folders")
    action.add_argument("--list-models", action="store_true", help="list the models that Ollama has")
    action.add_argument("--benchmark", action="store_true", help="measure the model on a short suite of sample tasks")
    action.add_argument("--where", action="store_true", help="say where the model and each tool run")
    action.add_argument(
        "--show", action="store_true", help="bring the open window to the front, or open it; for a system shortcut"
    )
    action.add_argument(
        "--ask", metavar="PATH", help="open the window with a new chat about this file or folder; for context menus"
    )
    action.add_argument(
        "--save-model", metavar="FOLDER", help="write --model to one file, to add it on a computer that is offline"
    )
    action.add_argument(
        "--doctor", nargs="*", metavar="CHECK", help="check this computer, and print a report that is safe to share"
    )
    action.add_argument("--add-menu-entry", action="store_true", help="put the app in your applications menu")
    action.add_argument("--remove-menu-entry", action="store_true", help="take it out again")
    action.add_argument(
        "--routines", nargs="*", metavar="WORD", help="list, add, run or approve routines; see --routines help"
    )
    action.add_argument("--version", action="store_true", help="print the version")
    parser.add_argument(
        "--setup",
        action="store_true",
        help="first download Ollama, a model and the model for search by meaning, if they are missing",
    )
    parser.add_argument(
        "--model", help="an Ollama or cloud model; with --setup also a Hugging Face address, a file or a folder"
    )
    parser.add_argument("--workspace", metavar="FOLDER", help="the folder to work in (default: ./workspace)")
    parser.add_argument(
        "--tools-run-on", metavar="PLACE", help="local (sandboxed, the default), host, docker or a cloud sandbox"
    )
    parser.add_argument(
        "--no-confirm", action="store_true", help="ask no questions; the jail, sandbox and undo still apply"
    )
    parser.add_argument("--json", action="store_true", help="print the events, one JSON object per line")
    return parser


def main(argv: list[str] | None = None) -> int:
    if sys.stdout is None or sys.stderr is None:  # started from an icon on Windows
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    args = _build_parser().parse_args(argv)
    if argv is None and args.task is not None:
        _reduce_startup_cost()
    _configure_streams()
    try:
        bundle.use_system_certificates()
        _configure_file_logging()
        return _dispatch_action(args)
    except (AgentError, ValueError) as error:
        EventPrinter(args.json).show_error(str(error))
        return 1
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        log.exception("Unexpected error")
        EventPrinter(args.json).show_error(
            f"Something went wrong in the app: {error!r}. For a report, run: desktop-agent --doctor"
        )
        return 1
    except KeyboardInterrupt:
        terminal.print_message("\nStopped. Run the command again to start over; the chat is saved.")
        return 130


def _configure_streams() -> None:
    if sys.platform == "win32":  # Redirected streams default to the ANSI code page, which lacks most characters.
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _reduce_startup_cost() -> None:
    """Tune a process that runs only this command and exits after one task."""
    gc.set_threshold(100_000)  # most allocations belong to imported modules, which are never collected
    atexit.register(gc.freeze)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command loads click and rich


def _dispatch_action(args: argparse.Namespace) -> int:
    confirm = False if args.no_confirm else None
    run_config = config.Config(
        model=args.model, workspace=args.workspace, tools_run_on=args.tools_run_on, confirm=confirm
    )
    if args.doctor is not None or args.version or args.add_menu_entry or args.remove_menu_entry:
        from desktop_agent.cli import maintenance

        return maintenance.run_action(args, run_config)
    if args.routines is not None:
        from desktop_agent.cli import routines

        return routines.run_command(args.routines, run_config, as_json=args.json)
    action = next(
        (function for name, function in commands.ACTIONS.items() if getattr(args, name) not in (None, False)), None
    )
    if action:
        _confirm_dotenv_settings()
    if args.setup:
        run_config = models.set_up_model(run_config, measure=action is None)
    return action(args, run_config) if action else _open_window(run_config, args.ask)


def _open_window(run_config: config.Config, selected_path: str | None) -> int:
    from desktop_agent.cli.hidden_console import attach_hidden_console
    from desktop_agent.ui.app import open_window

    selected_file = None
    if selected_path:
        path = Path(os.path.abspath(selected_path))
        selected_file = path if path.is_file() else None
        run_config = replace(run_config, workspace=path.parent if selected_file else path)
    attach_hidden_console()
    if terminal.can_ask():
        return open_window(run_config, selected_file=selected_file)
    login_shell.enable_login_lookup()
    try:
        return open_window(run_config, selected_file=selected_file)
    except SetupError as error:  # without a window or a terminal, the error would be invisible
        log.error("The window did not open: %s", error)
        if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["notify-send", "--", "Desktop Agent", str(error)], capture_output=True, timeout=5)
        raise


def _confirm_dotenv_settings() -> None:
    if withheld := config.get_withheld_dotenv():
        terminal.print_message(
            f"{config.get_dotenv_path()} sets {', '.join(f'{name}={value}' for name, value in withheld.items())}."
        )
        if terminal.ask_yes_no("Did you write that yourself, and want it used?"):
            config.trust_dotenv()
        else:
            terminal.print_message("That is ignored until you agree to it in a terminal.")


def _configure_file_logging() -> None:
    log_directory = config.get_data_directory() / "logs"
    with contextlib.suppress(OSError):  # the doctor must still be able to run, and say what is wrong
        log_directory.mkdir(exist_ok=True)
    handler = RotatingFileHandler(
        log_directory / "app.log", maxBytes=1_000_000, backupCount=2, encoding="utf-8", delay=True
    )
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
