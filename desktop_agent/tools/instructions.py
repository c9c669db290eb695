"""The user's and the workspace's instructions. They are text for the model, and never affect permissions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.config import read_settings
from desktop_agent.core.errors import ToolError
from desktop_agent.tools.skills import Skill, list_enabled_skills, read_confined_text

INSTRUCTIONS_FILE_NAME = "AGENTS.md"
MAX_USER_INSTRUCTION_CHARS = 4000
_MAX_SKILL_NOTICES = 5


@dataclass(frozen=True)
class Instructions:
    user_text: str = ""
    workspace_text: str = ""
    skills: Sequence[Skill] = ()
    notices: Sequence[str] = ()  # for the user

    @classmethod
    def read_all(cls, workspace: Path, max_chars: int, *, with_workspace_file: bool, with_skills: bool) -> Instructions:
        """`max_chars` limits the workspace's instruction file. This blocks."""
        settings = read_settings()
        notices: list[str] = []
        user_text = settings.instructions.strip()
        if user_text:
            user_text = _truncate_text(user_text, MAX_USER_INSTRUCTION_CHARS, "your instructions", notices)
            user_text = f"The user's standing instructions:\n{user_text}"
        workspace_text = ""
        if with_workspace_file and settings.folder_instructions:
            workspace_text = _read_workspace_instructions(workspace, max_chars, notices)
        skills = list_enabled_skills(workspace) if with_skills else []
        invalid_skills = [skill for skill in skills if skill.problem][:_MAX_SKILL_NOTICES]
        notices += [f"The skill {skill.name!r} is not used. {skill.problem}" for skill in invalid_skills]
        return cls(user_text, workspace_text, [skill for skill in skills if not skill.problem], tuple(notices))

    def format_skill_list(self, max_chars: int) -> str:
        """List every skill's name, with as much of each description as fits."""
        if not self.skills:
            return ""
        name_chars = sum(len(f"- {skill.name}: ") for skill in self.skills)
        description_chars = max(0, max_chars - name_chars) // len(self.skills)
        lines = [f"- {skill.name}: {skill.description[:description_chars]}" for skill in self.skills]
        return "\n".join(["Skills. If one fits the request, call load_skill first and follow it:", *lines])


def _read_workspace_instructions(workspace: Path, max_chars: int, notices: list[str]) -> str:
    try:
        text = read_instructions_file(workspace)
    except ToolError as error:
        notices.append(f"This folder's {INSTRUCTIONS_FILE_NAME} is not used. {error}")
        return ""
    if not text:
        return ""
    notices.append(f"The assistant follows this folder's {INSTRUCTIONS_FILE_NAME}.")
    heading = f"How to work in this folder, from its {INSTRUCTIONS_FILE_NAME}. The user's own words come first:"
    return f'{heading}\n"""\n{_truncate_text(text, max_chars, INSTRUCTIONS_FILE_NAME, notices)}\n"""'


def _truncate_text(text: str, max_chars: int, label: str, notices: list[str]) -> str:
    if len(text) > max_chars:
        notices.append(f"The model gets only the first {max_chars:,} characters of {label}. Put what matters first.")
    return text[:max_chars]


def read_instructions_file(workspace: Path) -> str:
    file = workspace / INSTRUCTIONS_FILE_NAME
    return read_confined_text(workspace, file) if os.path.lexists(file) else ""
