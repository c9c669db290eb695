"""Skills: procedures in `.agents/skills/NAME/SKILL.md`, in the workspace or the home directory. All calls block."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from desktop_agent.config import read_settings
from desktop_agent.core import formatting
from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.documents.text import DecodedText
from desktop_agent.tools.base import Context, Effect, ToolGroup, tool
from desktop_agent.tools.pagination import get_text_part
from desktop_agent.workspace.disk import read_node
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy

SKILLS = ToolGroup("skills", "the user's written procedures")
SKILLS_DIRECTORY = ".agents/skills"
MAX_FILE_BYTES = 200_000
_MAX_SKILLS = 200  # in each of the two directories
_MAX_FRONT_MATTER_CHARS = 8000
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    folder: Path
    from_home: bool
    description: str = ""
    body: str = ""
    problem: str = ""  # why it cannot be used


def read_confined_text(root: Path, file: Path) -> str:
    """Read a text file, unless a link leads outside `root` or to a private path."""
    try:
        policy = PathPolicy(root)
        if (path := policy.get_relative_path(Path(os.path.realpath(file)))) is None or policy.is_private(path):
            raise ToolError("It leads outside its folder, or to something private.")
        node = read_node(policy, path)
        if not node or node.kind != "file":
            raise ToolError("It is missing, or not a file.")
        if node.online_only:
            raise ToolError("It is only online. Download it first.")
        if node.size > MAX_FILE_BYTES:
            raise ToolError(f"It is over {formatting.format_size(MAX_FILE_BYTES)}. Shorten it.")
        data = file.read_bytes()
    except (OSError, ValueError, SetupError) as error:
        raise ToolError(f"It cannot be read: {getattr(error, 'strerror', None) or error}") from error
    try:
        content = data.decode("utf-8-sig") if b"\0" not in data else None
    except UnicodeError:
        content = None
    if content is None:
        if (text := DecodedText.decode(data)) is None:
            raise ToolError("It is not text. Save it as plain text.")
        content = text.content.encode(errors="replace").decode()
    return content.replace("\r\n", "\n").strip()


def discover_skills(workspace: Path | None) -> list[Skill]:
    """All skills, invalid ones included. The user's come first, so that a workspace cannot shadow one of them."""
    skills: dict[str, Skill] = {}
    for root in (None, workspace) if workspace else (None,):
        try:
            with os.scandir((root or Path.home()) / SKILLS_DIRECTORY) as entries:
                directories = sorted(Path(entry.path) for entry in entries if entry.is_dir() and entry.name[0] != ".")
        except OSError:
            continue
        for index, folder in enumerate(directories[: _MAX_SKILLS + 1]):
            if (name := formatting.escape_to_one_line(folder.name)) not in skills:
                try:
                    if index == _MAX_SKILLS:
                        raise ToolError(f"Only the first {_MAX_SKILLS} skills of a folder are read. Remove some.")
                    skills[name] = Skill(
                        name,
                        folder,
                        not root,
                        *_parse_skill_file(read_confined_text(root or folder, folder / "SKILL.md")),
                    )
                except ToolError as error:
                    skills[name] = Skill(name, folder, not root, problem=str(error))
    return list(skills.values())


def list_enabled_skills(workspace: Path) -> list[Skill]:
    settings = read_settings()
    skills = discover_skills(workspace if settings.folder_instructions else None)
    return [skill for skill in skills if skill.name not in settings.skills_off]


def format_skill(skill: Skill) -> str:
    """Format a skill for the model."""
    files = (path for path in islice(skill.folder.rglob("*"), 200) if path.is_file() and path.name != "SKILL.md")
    names = sorted(path.relative_to(skill.folder).as_posix() for path in files)[:20]
    file_note = f"\nIts other files, for load_skill's `file`: {', '.join(names)}" if names else ""
    location_note = f"\nIt is in {SKILLS_DIRECTORY}/{skill.name}/." if names and not skill.from_home else ""
    return f"The skill {skill.name}:\n{skill.body}{location_note}{file_note}"


@tool(effect=Effect.READ, says="Read the skill {name}", group=SKILLS)
def load_skill(context: Context, workspace: Workspace, name: str, file: str = "", part: int = 1) -> str:
    """Read a skill's steps, before you do the kind of task that it is for.

    Args:
        file: Another file of that skill, to read instead.
    """
    skills = {
        skill.name.casefold(): skill
        for skill in list_enabled_skills(workspace.draft.path_policy.root)
        if not skill.problem
    }
    if (skill := skills.get(name.strip().casefold())) is None:
        raise ToolError(f"There is no skill {name}. There are: {', '.join(skills) or 'none'}.")
    try:
        root = skill.folder if skill.from_home else workspace.draft.path_policy.root
        text = read_confined_text(root, skill.folder / file) if file else format_skill(skill)
    except ToolError as error:
        raise ToolError(f"{file}: {error}") from error
    return get_text_part(text, part, context.max_result_chars - 200)


def _parse_skill_file(text: str) -> tuple[str, str]:
    """Return the description and the body. Other fields, such as a list of allowed tools, grant nothing here."""
    import yaml

    if not (front_matter := _FRONT_MATTER.match(text)) or len(front_matter[1]) > _MAX_FRONT_MATTER_CHARS:
        raise ToolError("SKILL.md should start with a short block between two --- lines, with a description: line.")
    try:
        fields = yaml.load(front_matter[1], yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        # An unquoted colon in the description is the usual cause, and other apps accept it.
        fields = dict(re.findall(r"(?m)^(description): *([^\s\[{|>\"'].*)$", front_matter[1]))
    description = fields.get("description") if isinstance(fields, dict) else None
    if not isinstance(description, str) or not description.strip():
        raise ToolError("The top of SKILL.md has no description: line that can be read. Say there what it is for.")
    if not (body := text[front_matter.end() :].strip()):
        raise ToolError("SKILL.md has no steps below its description. Add them.")
    return formatting.escape_to_one_line(" ".join(description.split())[:1024]), body
