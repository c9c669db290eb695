"""Matching files against filing rules. No model is involved."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from posixpath import basename

from desktop_agent.core.errors import ToolError
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.extract import compact_text, read_content
from desktop_agent.operators.values import fold
from desktop_agent.workspace.filing_rules import FilingRule

_LETTERHEAD_LINES = 8
_MAX_LETTERHEAD_CHARS = 500


@dataclass(frozen=True)
class RuleMatch:
    rule: FilingRule
    doubt: str = ""


def get_letterhead(text: str) -> list[str]:
    return compact_text(text[: _MAX_LETTERHEAD_CHARS * 10])[:_MAX_LETTERHEAD_CHARS].splitlines()[:_LETTERHEAD_LINES]


def normalize_words(text: str) -> str:
    """Return the folded words and numbers of `text`, each between spaces, so that `in` matches whole words."""
    return f" {' '.join(re.findall(r'[^\W\d_]+|\d+', fold(text)))} "


def match_rules(rules: Sequence[FilingRule], path: str, text: str) -> RuleMatch | None:
    """Of several matching rules the longest wins. The match is uncertain if another names a different directory."""
    sources = {"name": basename(path), "sender": "\n".join(get_letterhead(text)), "content": text}
    targets = {scope: normalize_words(sources[scope]) for scope in {rule.scope for rule in rules}}
    matches = [rule for rule in rules if normalize_words(rule.text) in targets[rule.scope]]
    if not matches:
        return None
    best = max(matches, key=lambda rule: len(rule.text))
    rival = next((rule for rule in matches if rule.directory != best.directory), None)
    return RuleMatch(best, f"another rule says {rival.directory}" if rival else "")


def match_file(context: OperatorContext, rules: Sequence[FilingRule], path: str) -> RuleMatch | None:
    """A file without readable text is matched by its name only. Blocks."""
    text = ""
    if any(rule.scope != "name" for rule in rules):
        with suppress(ToolError):
            text = read_content(context, path)
        context.workspace.unread.pop(path, None)
    return match_rules(rules, path, text)
