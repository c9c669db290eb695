"""The instructions and skills for a workspace's chats. All functions block."""

import re
from pathlib import Path

from desktop_agent.core.errors import SetupError
from desktop_agent.tools.instructions import INSTRUCTIONS_FILE_NAME, MAX_USER_INSTRUCTION_CHARS, read_instructions_file
from desktop_agent.tools.skills import SKILLS_DIRECTORY, Skill
from desktop_agent.tools.skills import discover_skills as find_skills

__all__ = [
    "INSTRUCTIONS_FILE_NAME",
    "MAX_USER_INSTRUCTION_CHARS",
    "SKILLS_DIRECTORY",
    "Skill",
    "add_skill",
    "find_skills",
    "read_instructions_file",
]


def add_skill(title: str, description: str, steps: str) -> Path:
    """Write a new skill in the home directory, and return its path."""
    import yaml

    name = "-".join(re.findall(r"[^\W_]+", title.lower()))[:64]
    if not (name and description.strip() and steps.strip()):
        raise SetupError("A skill needs a name, a line on when to use it, and its steps.")
    front_matter = yaml.safe_dump(
        {"name": name, "description": description.strip()}, allow_unicode=True, sort_keys=False
    )
    path = Path.home() / SKILLS_DIRECTORY / name / "SKILL.md"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as stream:
            stream.write(f"---\n{front_matter}---\n\n{steps.strip()}\n")
    except FileExistsError as error:
        raise SetupError(f"There is already a skill named {name}. Choose another name.") from error
    except OSError as error:
        raise SetupError(f"The skill could not be saved in {path.parent}: {error.strerror}.") from error
    return path
