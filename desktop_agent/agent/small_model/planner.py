"""From a request to typed plans: the model's guess at the action is weighed against what the workspace holds."""

from collections.abc import Awaitable, Callable, Mapping
from posixpath import splitext

from desktop_agent.agent.small_model.plans import documents, files, questions
from desktop_agent.agent.small_model.plans.base import Plan, PlanInput, PlanRefused
from desktop_agent.agent.small_model.routing import FILE_ACTIONS, READ_ONLY_ACTIONS, Action
from desktop_agent.operators.inference import pick_best
from desktop_agent.operators.name_matching import find_implied_files
from desktop_agent.workspace.contents import TABLES, get_suffix
from desktop_agent.workspace.images import is_image

type Planner = Callable[[PlanInput, Action], Awaitable[Plan | None]]

PLANNERS: dict[Action, Planner] = {
    Action.ANSWER: questions.plan_question,
    **dict.fromkeys(FILE_ACTIONS, files.plan_file_action),
    Action.EDIT: documents.plan_edit,
    Action.TABULATE: documents.plan_spreadsheet,
    Action.WRITE: documents.plan_writing,
    Action.MAIL_MERGE: documents.plan_mail_merge,
    Action.CONVERT: documents.plan_conversion,
    Action.PAGES: documents.plan_pages,
    Action.JOIN: documents.plan_join,
    Action.ARCHIVE: documents.plan_archive,
}
_SMOOTHING = 0.02
_UNLIKELY = 0.02
_LESS_LIKELY = 0.1
_MORE_LIKELY = 10
_LIKELY = 30
_MIN_COPY_RATIO = 0.2  # The classifier confuses copying with moving, and a wrong move does more harm.
_FEW_FILES = range(1, 5)
_POSSIBLE_QUESTION = 0.2
_QUESTION_MARKS = frozenset("?\uff1f\u061f")
_CHANGING_EXISTING = (*READ_ONLY_ACTIONS, Action.EDIT, Action.DELETE)
_NOT_UNDERSTOOD = "I could not work out a rule from that. Please say which files you mean, and give an example."
_EXTERNAL_ACTION = "I cannot do that. I can only read and change the files in this folder."


def combine_routes(job: PlanInput, distribution: Mapping[str, float]) -> dict[str, float]:
    """The product of the model's and the classifier's opinions. To the classifier, a tool route is like no plan."""
    prior = dict(job.intent["action"])
    prior["copy"] = max(prior["copy"], prior["move"] * _MIN_COPY_RATIO)
    prior["chat"] += prior["external"] + _SMOOTHING  # These two cover more than any training data can.
    prior["script"] += _SMOOTHING
    tool_share = _LESS_LIKELY + prior["script"] + prior["chat"]
    weights = {name: share * tool_share for name, share in distribution.items() if name not in Action}
    unlisted_share = max(0, 1 - 2 * sum(distribution.values()))  # The model mostly began to reply in words.
    for action in Action:
        share = distribution.get(action, 0) + (unlisted_share if action in READ_ONLY_ACTIONS else 0)
        weights[action] = (share + _SMOOTHING) * prior[action.name.lower()]
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


async def refuse_external_action(job: PlanInput) -> None:
    """For a request that was taken for chat. Raises PlanRefused."""
    options = {"chat": "general knowledge or small talk", "external": "something done outside the computer"}
    if await job.choose_option("the user wants", options, job.intent["action"]) == "external":
        raise PlanRefused(Plan(answer=_EXTERNAL_ACTION, doubts=("Nothing was done.",)))


def list_outputs(job: PlanInput) -> list[str]:
    """The absent names, less those that only misspell an existing file when another name remains."""
    names = job.request.absent_names
    outputs = [name for name in names[:-1] if not find_implied_files(splitext(name)[0], job.request.files)]
    return [*outputs, *names[-1:]]


def is_input_missing(job: PlanInput) -> bool:
    """Whether the absent file that the request names is one to read or change, and not one to create."""
    names = job.request.absent_names
    likeliest = pick_best(job.probabilities, "")
    if not names or likeliest not in _CHANGING_EXISTING:
        return False
    if find_implied_files(splitext(names[-1])[0], job.request.referenced_files) and likeliest in READ_ONLY_ACTIONS:
        return True  # The name is that of an existing file, misspelled.
    share = sum(job.probabilities[action] for action in _CHANGING_EXISTING)
    share -= job.probabilities[Action.EDIT] * (job.intent["change"]["import"] + job.intent["change"]["add"])
    if likeliest == Action.EDIT and any(
        get_suffix(path) == get_suffix(names[-1]) for path in job.request.referenced_files
    ):
        return False  # Otherwise that file would be changed in place of a new one being made.
    return share > (1 - share) * (_MORE_LIKELY if likeliest == Action.EDIT else 1)


def _weigh_action(job: PlanInput, action: Action, suffixes: set[str]) -> float:
    """How well `action` fits the files that exist and the new file that the request names."""
    suffix = get_suffix(job.output)
    if action == Action.PAGES and (".pdf" not in suffixes or suffix not in ("", ".pdf")):
        return 0
    if action == Action.MAIL_MERGE and (not suffixes or suffix in TABLES):
        return 0
    if not job.output:
        return _weigh_edit(job) if action == Action.EDIT else 1
    if action in (Action.TABULATE, Action.ARCHIVE):
        return _LIKELY if suffix in (TABLES if action == Action.TABULATE else (".zip",)) else _UNLIKELY
    if action in (Action.COPY, Action.MOVE) and not (job.request.referenced_files or job.request.named_folders):
        return _LESS_LIKELY
    is_possible = {
        **dict.fromkeys(_CHANGING_EXISTING, False),
        **dict.fromkeys(FILE_ACTIONS - {Action.DELETE}, suffix in suffixes),
        Action.WRITE: suffix not in TABLES,
        Action.SCRIPT: bool(job.request.referenced_files or job.request.named_folders),
    }
    return 1 if is_possible.get(action, True) else _UNLIKELY


def _weigh_edit(job: PlanInput) -> float:
    """An edit needs one file, so it is less likely if the request points to a folder, or to none of many files."""
    request = job.request
    has_target = request.referenced_files or sum(not is_image(path) for path in request.files) in _FEW_FILES
    return 1 if has_target and not request.named_folders else _LESS_LIKELY


def is_output_an_example(job: PlanInput, action: Action) -> bool:
    """Whether the absent name only shows what many new names look like."""
    return action == Action.MAIL_MERGE or (action in FILE_ACTIONS and not job.request.named_files)


async def is_general_knowledge(job: PlanInput) -> bool:
    """For a question that the files do not answer."""
    if job.request.referenced_files or job.request.named_folders:
        return False
    options = {"answer": "the user's own files", "chat": "general knowledge"}
    shares = job.intent["action"]
    prior = {"answer": shares["answer"], "chat": (shares["chat"] + _SMOOTHING) * _MORE_LIKELY}
    return await job.choose_option("this task needs", options, prior) == "chat"


async def choose_action(job: PlanInput) -> tuple[Action, float]:
    """The action and its probability. A possible question stays one, since that changes nothing."""
    weights = {action: job.probabilities[action] for action in Action}
    suffixes = set(map(get_suffix, job.request.files))
    if job.output:  # An edit of a file that does not exist creates it.
        weights[Action.TABULATE if get_suffix(job.output) in TABLES else Action.WRITE] += weights[Action.EDIT] / 2
    if job.output and get_suffix(job.output) not in suffixes:
        weights[Action.CONVERT] += weights[Action.COPY]  # A copy in a format that no file has is a conversion.
    may_merge = bool(job.tables) and get_suffix(job.output) == ".docx"
    templates = await job.operators.run_blocking(documents.find_templates, job) if may_merge else {}
    if templates:
        weights[Action.MAIL_MERGE] *= _MORE_LIKELY
    weights = {action: weight * _weigh_action(job, action, suffixes) for action, weight in weights.items()}
    best = max(Action, key=weights.__getitem__)
    total = sum(weights.values())
    if weights[Action.ANSWER] > _POSSIBLE_QUESTION * total and not _QUESTION_MARKS.isdisjoint(job.text):
        best = best if best in READ_ONLY_ACTIONS else Action.ANSWER
    return best, weights[best] / total


def _refuse_script(job: PlanInput, action: Action) -> None:
    """No script can judge a document, and one that tries renames or moves files at random. Raises PlanRefused."""
    if action in FILE_ACTIONS and "content" in (job.get_likely("select"), job.get_likely("naming")):
        raise PlanRefused(Plan(answer=_NOT_UNDERSTOOD, doubts=("Nothing was done.",)))


async def build_plan(job: PlanInput, action: Action) -> Plan | None:
    """None leaves the request to a script. "Delete", "move" and "fill in" can also mean something inside a file."""
    is_doubtful_rename = action == Action.RENAME and job.probabilities[Action.EDIT] > _LESS_LIKELY
    if is_doubtful_rename and not job.request.named_files and (replacement := await documents.plan_replacement(job)):
        return replacement
    plan = await PLANNERS[action](job, action) if action in PLANNERS else None
    if plan is None and action in FILE_ACTIONS and job.output and get_suffix(job.output) in TABLES:
        return await documents.plan_spreadsheet(job, Action.TABULATE)
    if (
        plan is None
        and action in (*FILE_ACTIONS, Action.MAIL_MERGE)
        and job.request.referenced_files
        and not job.output
    ):
        return await documents.plan_edit(job, Action.EDIT)
    if plan is None:
        _refuse_script(job, action)
    return plan
