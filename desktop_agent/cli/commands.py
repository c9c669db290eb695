"""The actions that work in a terminal. Each returns the exit status."""

import asyncio
import contextlib
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime

from desktop_agent import api, terminal
from desktop_agent.cli.models import run_benchmark
from desktop_agent.cli.output import EventPrinter, create_progress_printer
from desktop_agent.config import Config
from desktop_agent.core import formatting
from desktop_agent.core.errors import AgentError, ConflictError
from desktop_agent.core.events import FinalAnswerEvent

Action = Callable[[Namespace, Config], int]


def _run_single_task(args: Namespace, config: Config) -> int:
    with api.Agent(config=config) as agent:
        return _stream_task(agent, args.task, EventPrinter(args.json))


def _run_interactive(args: Namespace, config: Config) -> int:
    status = 0
    printer = EventPrinter(args.json)
    commands = {"/undo": _undo_task, "/redo": _redo_task}
    with api.Agent(config=config) as agent:
        terminal.print_message(f"Working in {agent.workspace}. Type /undo, /redo or /quit at any time.")
        while (line := terminal.read_line("\n>")) not in (None, "/quit"):
            try:
                if line:
                    status = commands[line](agent) if line in commands else _stream_task(agent, line, printer)
            except KeyboardInterrupt:
                terminal.print_message("\nStopped.")
            except AgentError as error:
                printer.show_error(str(error))
    return status


def _stream_task(agent: api.Agent, task: str, printer: EventPrinter) -> int:
    event = None
    with contextlib.closing(agent.stream(task)) as events:
        for event in events:
            printer.show_event(event)
    return 0 if isinstance(event, FinalAnswerEvent) else 1


def _with_saved_chat(function: Callable[[api.SavedChat], int]) -> Action:
    """Call `function` without an Agent, so that an invalid model, provider or environment file cannot block it."""

    def action(args: Namespace, config: Config) -> int:
        with api.SavedChat(config.resolve_defaults().workspace) as chat:
            return function(chat)

    return action


def _undo_task(chat: api.SavedChat) -> int:
    try:
        receipt = chat.undo()
    except ConflictError as conflict:
        terminal.print_message(str(conflict), "red")
        if not terminal.ask_yes_no("Leave those as they are, and undo the rest?"):
            return 1
        receipt = chat.undo(skip_conflicts=True)
    print(f"Undone: {formatting.summarize_changes(list(receipt.undone))}.")
    return 0


def _redo_task(chat: api.SavedChat) -> int:
    print(f"{formatting.summarize_changes(chat.redo().standing, past=True)}.")
    return 0


def _print_history(chat: api.SavedChat) -> int:
    for receipt in chat.history():
        timestamp = datetime.fromtimestamp(receipt.time)
        task = formatting.escape_to_one_line(receipt.task[:60])
        print(f"{timestamp:%Y-%m-%d %H:%M}  {formatting.format_headline(receipt)}  ({task})")
    with api.Data() as data:
        used = formatting.format_size(data.undo_store.used)
        quota = formatting.format_size(data.undo_store.quota)
    terminal.print_message(f"The undo store holds {used} of {quota}, for all folders.")
    return 0


def _clear_undo_store(args: Namespace, config: Config) -> int:
    with api.Data() as data:
        question = f"Free {formatting.format_size(data.undo_store.used)}? No earlier task can be undone after that."
        if not (args.no_confirm or terminal.ask_yes_no(question)):
            raise AgentError("The undo store was not cleared. Answer yes in a terminal, or pass --no-confirm.")
        data.undo_store.clear()
    print("The undo store is empty.")
    return 0


def _print_locations(args: Namespace, config: Config) -> int:
    with api.Agent(config=config) as agent:
        print(agent.where_does_it_run())
    return 0


def _list_models(args: Namespace, config: Config) -> int:
    models = api.list_models()
    for model in models:
        size = "runs in the cloud" if model.remote else formatting.format_size(model.size)
        print(f"{formatting.escape_to_one_line(model.name):40} {size}")
    if not models:
        terminal.print_message("No model is installed yet. Run: desktop-agent --setup")
    return 0


def _save_model(args: Namespace, config: Config) -> int:
    from desktop_agent.models.ollama.archive import export_model

    if not args.model:
        raise AgentError("Name the model to save with --model. To see the names, run: desktop-agent --list-models")
    print(asyncio.run(export_model(args.model, args.save_model, None, create_progress_printer())))
    return 0


ACTIONS: dict[str, Action] = {  # keyed by the option's `dest`
    "task": _run_single_task,
    "interactive": _run_interactive,
    "undo": _with_saved_chat(_undo_task),
    "redo": _with_saved_chat(_redo_task),
    "history": _with_saved_chat(_print_history),
    "clear_undo": _clear_undo_store,
    "where": _print_locations,
    "benchmark": run_benchmark,
    "list_models": _list_models,
    "save_model": _save_model,
}
