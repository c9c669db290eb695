"""A workspace's filing rules, stored as one JSON file in the data directory."""

import hashlib
import json
import os
import posixpath
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from desktop_agent.config import get_data_directory, write_atomically
from desktop_agent.core.errors import SandboxViolationError, SetupError
from desktop_agent.workspace.path_policy import PathPolicy

RuleScope = Literal["sender", "content", "name"]

_FORMAT_VERSION = 1
_SUBJECTS = {"sender": "documents from", "content": "documents that mention", "name": "files whose name has"}


@dataclass(frozen=True)
class FilingRule:
    """A file that has the words of `text` in its letterhead, content or name (`scope`) goes to `directory`.

    A rule applies where the destination depends on content, and where it would be `overridden_directory`.
    """

    text: str
    directory: str
    scope: RuleScope = "sender"
    overridden_directory: str = ""  # the proposed directory that the user corrected
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        if self.scope not in get_args(RuleScope):
            raise ValueError(f"scope must be one of {', '.join(get_args(RuleScope))}, got {self.scope!r}.")

    def __str__(self) -> str:
        directory = "the top folder" if self.directory == "." else self.directory
        return f"{_SUBJECTS[self.scope]} “{self.text}” go to {directory}"


class FilingRules:
    """The filing rules of `workspace`. Every method blocks."""

    def __init__(self, workspace: str | Path) -> None:
        self._root = Path(workspace).expanduser().resolve()
        key = hashlib.sha256(os.fsencode(os.path.normcase(self._root))).hexdigest()
        self._file = get_data_directory() / "filing-rules" / f"{key}.json"

    def list_rules(self) -> list[FilingRule]:
        """Return the rules, oldest first."""
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["version"] > _FORMAT_VERSION:
                raise SetupError(f"{self._file} was written by a newer desktop-agent. Update the app.")
            return [FilingRule(**item) for item in stored["rules"]]
        except FileNotFoundError:
            return []
        except (ValueError, LookupError, TypeError) as error:
            raise SetupError(f"The filing rules in {self._file} are damaged. Restore or delete that file.") from error

    def save_rule(self, rule: FilingRule) -> FilingRule:
        """Add `rule`, replacing any rule with the same id or the same condition. Return it as stored."""
        return self.update_rules([rule], [])[0]

    def remove_rule(self, rule: FilingRule) -> None:
        self.update_rules([], [rule])

    def update_rules(self, saved: Iterable[FilingRule], removed: Iterable[FilingRule]) -> list[FilingRule]:
        """Save and remove rules atomically, and return `saved` as stored. An invalid rule raises `SetupError`."""
        normalized = [self._normalize_rule(rule) for rule in saved]
        with self._edit_rules() as rules:
            for rule in removed:
                rules.pop(rule.id, None)
            for rule in normalized:
                condition = (rule.scope, rule.text.casefold())
                for other in list(rules.values()):
                    if other.id != rule.id and (other.scope, other.text.casefold()) == condition:
                        del rules[other.id]
                rules[rule.id] = rule
        return normalized

    def _normalize_rule(self, rule: FilingRule) -> FilingRule:
        if not any(map(str.isalnum, rule.text)):
            raise SetupError("A filing rule needs a word or a number to look for.")
        return replace(rule, text=" ".join(rule.text.split()), directory=self._normalize_directory(rule.directory))

    def _normalize_directory(self, directory: str) -> str:
        if not directory.strip():
            raise SetupError("A filing rule needs a destination folder.")
        path = Path(os.path.normpath(self._root / directory.strip()))
        if not path.is_relative_to(self._root):
            raise SetupError(f"{directory} is outside {self._root}. Choose a folder inside it.")
        relative_path = path.relative_to(self._root).as_posix()
        try:
            PathPolicy(self._root).check_writable(posixpath.normpath(f"{relative_path}/file"))
        except SandboxViolationError as error:
            raise SetupError(f"Files cannot go to {directory}: {error}") from error
        return relative_path

    @contextmanager
    def _edit_rules(self) -> Iterator[dict[str, FilingRule]]:
        from filelock import FileLock  # slow to import

        try:
            self._file.parent.mkdir(exist_ok=True)
            with FileLock(self._file.with_suffix(".lock")):
                rules = {rule.id: rule for rule in self.list_rules()}
                yield rules
                stored = {"version": _FORMAT_VERSION, "workspace": str(self._root)}
                write_atomically(self._file, json.dumps(stored | {"rules": [asdict(rule) for rule in rules.values()]}))
        except OSError as error:
            raise SetupError(f"Cannot save to {self._file} ({error.strerror}). Free some disk space.") from error
