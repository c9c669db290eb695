"""`desktop-agent --routines WORD…`: routines in a terminal, and for the system's scheduler."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from typing import cast

from desktop_agent import terminal
from desktop_agent.api import SavedChat
from desktop_agent.config import Config
from desktop_agent.core.errors import SetupError
from desktop_agent.core.formatting import escape_to_one_line
from desktop_agent.routines.plan import describe_step
from desktop_agent.routines.routine import Routine, Run
from desktop_agent.routines.service import Routines
from desktop_agent.routines.triggers import Arrival, Period, Schedule

_USAGE = """\
desktop-agent --routines                     list them
desktop-agent --routines add NAME [WHEN]     save the last task in --workspace
desktop-agent --routines when NAME [WHEN]    change when it runs
desktop-agent --routines repeat|ask NAME     repeat its saved steps, or ask the model each time
desktop-agent --routines run NAME [FILE…]    run it now
desktop-agent --routines due                 run all that is due, for cron or the Task Scheduler
desktop-agent --routines inbox               list the runs that wait for you
desktop-agent --routines approve|dismiss ID
desktop-agent --routines pause|resume|remove NAME
WHEN is: every hour|day|weekday|week|month [DAY] [HH:MM], or: arrival FOLDER [PATTERN]"""
_UNKNOWN_COMMAND_MESSAGE = f"--routines cannot do that. Use one of:\n{_USAGE}"


def run_command(words: Sequence[str], config: Config, *, as_json: bool) -> int:
    with Routines(config) as routines:
        for problem in routines.problems:
            terminal.print_message(problem, "yellow")
        match words:
            case ["help"]:
                print(_USAGE)
            case ["run" | "due" | "inbox" | "approve" | "dismiss", *_]:
                return _manage_runs(routines, words, config, as_json=as_json)
            case _:
                _manage_routines(routines, words, config, as_json=as_json)
    return 0


def _manage_routines(routines: Routines, words: Sequence[str], config: Config, *, as_json: bool) -> None:
    match words:
        case []:
            _print_routines(routines.all(), as_json=as_json)
        case ["add", name, *when]:
            routine = replace(routines.from_errand(_find_last_session(config)), name=name)
            _print_routines([routines.save(_set_trigger(routine, when))], as_json=as_json)
        case ["when", name, *when]:
            _print_routines([routines.save(_set_trigger(routines.get(name), when))], as_json=as_json)
        case ["repeat" | "ask" as verb, name]:
            _print_routines([routines.save(replace(routines.get(name), use_model=verb == "ask"))], as_json=as_json)
        case ["pause" | "resume" as verb, name]:
            _print_routines([routines.save(replace(routines.get(name), paused=verb == "pause"))], as_json=as_json)
        case ["remove", name]:
            routines.remove(routines.get(name))
        case _:
            raise SetupError(_UNKNOWN_COMMAND_MESSAGE)


def _manage_runs(routines: Routines, words: Sequence[str], config: Config, *, as_json: bool) -> int:
    match words:
        case ["run", name, *files]:
            confirm = terminal.request_decision if terminal.can_ask() else None
            run = routines.run(routines.get(name), files, ask_with=False if config.confirm is False else confirm)
            _print_runs([run], as_json=as_json)
            return int(run.state != "done")
        case ["due"]:
            _print_runs(runs := routines.run_due(), as_json=as_json)
            return int(any(run.state == "stopped" for run in runs))
        case ["inbox"]:
            _print_runs(routines.inbox(), as_json=as_json)
        case ["approve", id_prefix]:
            run = _find_inbox_run(routines, id_prefix)
            is_interactive = terminal.can_ask() and config.confirm is not False
            receipt = (
                asyncio.run(routines.review(run, terminal.request_decision))
                if is_interactive
                else routines.approve(run)
            )
            _print_runs([other for other in routines.runs() if other.id == run.id], as_json=as_json)
            return int(not receipt.landed)
        case ["dismiss", id_prefix]:
            routines.dismiss(_find_inbox_run(routines, id_prefix))
        case _:
            raise SetupError(_UNKNOWN_COMMAND_MESSAGE)
    return 0


def _set_trigger(routine: Routine, words: Sequence[str]) -> Routine:
    routine = replace(routine, when=_parse_trigger(words))
    return routine.for_each_file() if isinstance(routine.when, Arrival) else routine


def _parse_trigger(words: Sequence[str]) -> Schedule | Arrival | None:
    match words:
        case []:
            return None
        case ["arrival", directory, *patterns]:
            return Arrival(directory, ",".join(patterns) or "*")
        case ["every", period, *rest] if matches := re.fullmatch(r"(\d{1,2}(?: |$))?(\S+)?", " ".join(rest)):
            return Schedule(cast(Period, period), matches[2] or "09:00", int(matches[1] or 1))
    raise SetupError(f"{' '.join(words)!r} is not a time to run. {_USAGE.splitlines()[-1]}")


def _find_last_session(config: Config) -> str:
    with SavedChat(config.resolve_defaults().workspace) as chat:
        directory = chat.workspace
        chats = [session.id for session in chat.list_sessions() if session.workspace == str(directory)]
    if not chats:
        raise SetupError(f"No task has been done in {directory}. Do it once with --task, then save it.")
    return chats[0]


def _find_inbox_run(routines: Routines, id_prefix: str) -> Run:
    matches = [run for run in routines.inbox() if run.id.startswith(id_prefix)]
    if len(matches) != 1:
        raise SetupError(f"{id_prefix!r} is not one run in the inbox. See: desktop-agent --routines inbox")
    return matches[0]


def _print_routines(routines: Sequence[Routine], *, as_json: bool) -> None:
    for routine in routines:
        when = "Paused" if routine.paused else routine.when or "On request"
        description = "Repeats its saved steps." if routine.replays else f"Asks the model. {routine.why_model}".strip()
        if routine.replays and routine.recipe:
            description = " ".join([description, *filter(None, map(describe_step, routine.recipe.steps))])
        print(
            json.dumps(asdict(routine))
            if as_json
            else escape_to_one_line(f"{routine.name}  ({routine.workspace})  {when}. {description}")
        )
    if not routines:
        terminal.print_message("There is no routine yet. See: desktop-agent --routines help")


def _print_runs(runs: Sequence[Run], *, as_json: bool) -> None:
    for run in runs:
        line = f"{run.id[:6]}  {datetime.fromtimestamp(run.time):%Y-%m-%d %H:%M}  {run.state:7}  {run.name}: "
        print(json.dumps(asdict(run)) if as_json else escape_to_one_line(line + run.message))
