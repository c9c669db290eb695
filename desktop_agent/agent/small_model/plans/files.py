"""Plans that move, copy, rename or delete whole files."""

from collections.abc import Sequence
from dataclasses import replace
from posixpath import basename, dirname, join, splitext

from desktop_agent.agent.context.builder import format_listing
from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, build_call
from desktop_agent.agent.small_model.plans.destinations import Destination, choose_destination
from desktop_agent.agent.small_model.plans.inputs import choose_file
from desktop_agent.agent.small_model.plans.names import choose_name_rule, choose_name_template
from desktop_agent.agent.small_model.plans.selection import Scope, ask_scope, choose_selection
from desktop_agent.agent.small_model.routing import Action
from desktop_agent.core.messages import Call
from desktop_agent.operators.inference import STRING, enum_of, list_of
from desktop_agent.operators.name_matching import find_implied_files, find_mentioned, split_words
from desktop_agent.operators.name_rules import NameRule
from desktop_agent.operators.naming import PLACEHOLDER
from desktop_agent.operators.select import (
    FileSelection,
    describe_selection,
    match_pattern,
    match_patterns,
    select_files,
)
from desktop_agent.workspace.contents import TABLES, get_suffix

_VERBS = {Action.MOVE: "move", Action.COPY: "copy", Action.RENAME: "rename", Action.DELETE: "delete"}
_POSSIBLE_ACTION = 0.1
_CERTAIN_EXCEPTION = 0.7
_MAX_DIRECTORY_PHRASE_WORDS = 2  # besides its name, as in "the folder Old"
_EDITABLE_SUFFIXES = (*TABLES, ".docx", ".txt", ".md")


async def plan_file_action(job: PlanInput, action: Action) -> Plan | None:
    verb = _VERBS[action]
    named = job.request.named_files
    if job.is_plain:
        return await _plan_named_files(job, verb, named)
    if len(named) == 1 and job.output and not _mentions_other_files(job, named):
        return await _plan_named_files(job, verb, named)
    if await _is_about_content(job, action):
        return None
    scope = await ask_scope(job)
    if scope.phrase and scope.suffixes and not (named or job.is_grounded(scope.phrase)):
        return None  # The model copied an example.
    if verb == "rename" and not (named or job.output) and (plan := await _plan_directory_rename(job, scope)):
        return plan
    targets = await _find_targets(job, verb, scope)
    if targets and (job.get_likely("naming") == "given" or not _mentions_other_files(job, targets)):
        return await _plan_named_files(job, verb, targets)
    return await _plan_rule(job, verb, scope)


async def _is_about_content(job: PlanInput, action: Action) -> bool:
    """Whether the verb applies to something inside a file, as in "delete the last row of a.csv"."""
    request = job.request
    paths = request.named_files or request.implied_files[:1]
    if len(paths) != 1 or get_suffix(paths[0]) not in _EDITABLE_SUFFIXES or request.named_folders or job.output:
        return False
    options = {"file": "whole files", "content": f"entries inside {basename(paths[0])}"}
    prior = {"file": job.probabilities[action], "content": job.probabilities[Action.EDIT] * 4}
    is_deletion = action == Action.DELETE  # The model is always asked, as this mistake would cost a whole file.
    key = f"what the task wants to {_VERBS[action]}"
    return await job.choose_option(key, options, None if is_deletion else prior) == "content"


async def _find_targets(job: PlanInput, verb: str, scope: Scope) -> Sequence[str]:
    """The particular files that the request acts on. Empty if it states a rule."""
    request = job.request
    if scope.named_targets or scope.exceptions:
        return scope.named_targets
    if request.named_files and not job.is_grounded(scope.condition):
        # The scope gives the named files no role, and a rule would take them for exceptions.
        options = {"named": ", ".join(request.named_files), "others": "other files"}
        share = job.intent["select"]["named"]
        if (
            await job.choose_option(f"the files to {verb}", options, {"named": share * 4, "others": 1 - share})
            == "named"
        ):
            return request.named_files
    if job.output and job.get_likely("naming") == "given":
        candidates = [path for path in job.list_files_in_scope() if get_suffix(path) == get_suffix(job.output)]
        return [path] if (path := await choose_file(job, candidates, f"file to {verb}")) else []
    if request.named_folders or len(request.implied_files) != 1:
        return []
    return find_implied_files(scope.phrase, request.implied_files)


async def _plan_directory_rename(job: PlanInput, scope: Scope) -> Plan | None:
    sources = find_mentioned(scope.phrase, job.request.named_folders)
    if len(sources) != 1 or len(scope.phrase.split()) - len(sources[0].split()) > _MAX_DIRECTORY_PHRASE_WORDS:
        return None
    source = sources[0]
    share = job.intent["naming"]["given"]
    options = {"files": "each file inside it", "directory": "the folder itself"}
    if (
        await job.choose_option(f"what gets a new name in {source}", options, {"files": 1 - share, "directory": share})
        == "files"
    ):
        return None
    name = await job.ask("new name of the folder", STRING)
    if not name or name not in job.text:
        return None
    destination = join(dirname(source), name)
    return Plan(
        f"Rename {source} to {destination}.", (build_call("move_file", source=source, destination=destination),)
    )


def _mentions_other_files(job: PlanInput, targets: Sequence[str]) -> bool:
    """Whether the request has a wildcard, or the suffix of another file outside any file name."""
    text = job.text_without_names
    suffixes = {get_suffix(path)[1:] for path in job.request.files if path not in targets} - {""}
    return "*" in text or any(suffix in text for suffix in suffixes)


async def _plan_named_files(job: PlanInput, verb: str, paths: Sequence[str]) -> Plan | None:
    if verb == "delete":
        calls = tuple(Call("delete_file", {"path": path}) for path in paths)
        return Plan(f"Delete {', '.join(paths)}.", calls, needs_approval=len(set(map(basename, paths))) < len(paths))
    calls = ()
    for path in paths:
        destination = job.output if len(paths) == 1 and not job.request.named_folders else ""
        if not destination:
            key = f"new path of {path}"
            destination = (await job.fill({key: STRING}, context=format_listing(job.request, max_names=0)))[key]
        if not (destination := _complete_destination(job, path, destination.strip("/"), verb)):
            return None
        calls += (Call("copy_file" if verb == "copy" else "move_file", {"source": path, "destination": destination}),)
    moves = ", ".join(f"{call.args['source']} to {call.args['destination']}" for call in calls)
    return Plan(f"{verb.capitalize()} {moves}.", calls)


def _complete_destination(job: PlanInput, path: str, destination: str, verb: str) -> str:
    if not destination or destination == path:
        return ""
    if not get_suffix(destination):
        is_folder = verb == "move" or destination in job.request.folders
        destination = join(destination, basename(path)) if is_folder else destination + splitext(path)[1]
    return destination if "/" in destination or verb == "move" else join(dirname(path), destination)


async def _plan_rule(job: PlanInput, verb: str, scope: Scope) -> Plan | None:
    verb, destination = await _locate_rule(job, verb, scope)
    source = destination.source
    folders = destination.folders
    if verb in ("move", "copy") and not folders:
        return None
    is_pattern = destination.has_new_names and job.get_likely("naming") == "pattern"
    name = await choose_name_template(job) if destination.has_new_names and not is_pattern else ""
    if (
        (words := split_words(scope.condition))
        and set(words) <= set(split_words(name))
        and scope.condition not in scope.phrase
    ):
        scope = replace(scope, condition="")  # The model repeated a part of the name.
    is_sorting = len(folders) > 1 or "{" in "".join(folders)
    if (selection := await choose_selection(job, scope, source, is_sorting=is_sorting)) is None:
        return None
    selection = _limit_scope(job, selection, folders)
    rule = NameRule(name)
    if (
        destination.has_new_names
        and set(PLACEHOLDER.findall(name)) <= {"name"}
        and job.get_likely("naming") != "content"
    ):
        rule = await choose_name_rule(job, selection) or NameRule(await choose_name_template(job))
    if verb == "rename" and rule == NameRule():
        return None
    name = rule.template
    description = f"{verb.capitalize()} {describe_selection(selection)}"
    if folders:
        description += f" into {folders[0]}" if len(folders) == 1 else f" into whichever fits of {', '.join(folders)}"
    if name:
        description += f", named {name}"
    if rule.substitution:
        description += f", with {rule.substitution[1]!r} for {rule.substitution[0]!r} in each name"
    rules = await _split_by_type(job, selection, folders) or [(selection, folders)]
    calls = tuple(
        build_call("organize_files", action=verb, files=files, folders=names, name=name, substitution=rule.substitution)
        for files, names in rules
    )
    unconditional = FileSelection(is_shallow=selection.is_shallow)
    # Only the model's judgement of their content, or nothing at all, limits such a deletion.
    is_unchecked = (
        bool(selection.content or selection.excluded_content) or replace(selection, exclude=()) == unconditional
    )
    doubts = []
    if job.intent["except"]["yes"] > _CERTAIN_EXCEPTION and not (scope.exceptions or scope.condition):
        doubts.append("Your request seems to have an exception, which was not applied. Please check each change.")
    return Plan(f"{description}.", calls, doubts=tuple(doubts), needs_approval=verb == "delete" and is_unchecked)


async def _locate_rule(job: PlanInput, verb: str, scope: Scope) -> tuple[str, Destination]:
    """A request to rename may also name destinations, which makes it a move."""
    if verb in ("move", "copy"):
        destination = await choose_destination(job, scope.phrase)
        return verb, replace(destination, has_new_names=destination.has_new_names or bool(job.output))
    if verb == "delete":
        return verb, Destination(await _choose_source_folder(job, scope))
    if job.probabilities.get(Action.MOVE, 0) >= _POSSIBLE_ACTION:
        destination = await choose_destination(job, scope.phrase)
        if any(name in job.request.folders or name in job.text for name in destination.folders):
            return "move", replace(destination, has_new_names=True)
    return verb, Destination(await _choose_source_folder(job, scope), has_new_names=True)


async def _split_by_type(
    job: PlanInput, selection: FileSelection, folders: Sequence[str]
) -> list[tuple[FileSelection, Sequence[str]]]:
    """If the folders stand for file types, each suffix is assigned once and no file has to be read."""
    paths = (
        await job.operators.run_blocking(select_files, job.operators.workspace, selection) if len(folders) > 1 else []
    )
    suffixes = sorted(set(map(get_suffix, paths)) - {""})
    options = {"type": "its file type", "content": "what it is about"}
    context = f"Folders: {', '.join(folders)}"
    share = job.intent["to"]["type"]
    prior = {"type": share * 2, "content": 1 - share}
    if (
        len(suffixes) <= 1
        or await job.choose_option("a file's folder depends on", options, prior, context=context) != "type"
    ):
        return []
    choices = await job.fill(
        dict.fromkeys(suffixes, enum_of([*folders, "none"])), context=context, question="The folder for each type."
    )
    names = [pattern for pattern in selection.patterns if not pattern.startswith("*.")]
    patterns = {folder: [f"*{suffix}" for suffix in suffixes if choices[suffix] == folder] for folder in folders}
    return [(replace(selection, patterns=(*names, *types)), [folder]) for folder, types in patterns.items() if types]


def _limit_scope(job: PlanInput, selection: FileSelection, folders: Sequence[str]) -> FileSelection:
    """With no source folder, a rule covers the loose files, and goes into subfolders only if none of those match."""
    loose_files = [path for path in job.request.files if "/" not in path and path not in selection.exclude]
    is_shallow = not selection.folder and bool(match_patterns(loose_files, selection.patterns))
    inside = f"{selection.folder}/".removeprefix("/")
    filed = [
        name
        for name in folders
        if name.startswith(inside) and not is_shallow and (name in job.request.folders or len(folders) > 1)
    ]
    return replace(selection, exclude=(*selection.exclude, *filed), is_shallow=is_shallow)


async def amend_file_plan(job: PlanInput, previous: Call) -> Plan | None:
    """Apply the correction in `job` to an `organize_files` call as an exception, so that the rest of it stays."""
    listing = format_listing(job.request, max_names=40)
    question = 'Which files is this about, and where should they go? Use "" for files that should stay.'
    answer = await job.fill({"files": list_of(STRING, 8), "folder": STRING}, context=listing, question=question)
    paths = list(job.request.files)
    patterns = []
    for phrase in filter(job.is_grounded, answer["files"]):
        spellings = (phrase, f"*{phrase.replace(' ', '*')}*")
        patterns += [spelling for spelling in spellings if 0 < len(match_pattern(paths, spelling)) < len(paths)][:1]
    folder = answer["folder"].strip("/")
    folder = next((name for name in job.request.folders if name.casefold() == folder.casefold()), folder)
    if not patterns or (folder and not job.is_grounded(folder)):
        return None
    assignments = previous.args.get("assignments", {}) | dict.fromkeys(patterns, folder)
    outcome = f"go to {folder}" if folder else "stay as they are"
    call = Call(previous.name, previous.args | {"assignments": assignments})
    return Plan(f"The same as before, but {', '.join(patterns)} {outcome}.", (call,))


async def _choose_source_folder(job: PlanInput, scope: Scope) -> str:
    """A request that names folders never applies to the whole workspace, unless they are all exceptions."""
    spared = find_mentioned(" ".join(scope.exceptions), job.source_folders)
    options = {name: name for name in job.source_folders if name not in spared}
    return await job.choose_option("folder that the task acts on", options) if options else ""
