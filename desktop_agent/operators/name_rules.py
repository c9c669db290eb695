"""Deriving a rule for renaming files from examples of old and new names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from posixpath import splitext

from desktop_agent.operators import naming


@dataclass(frozen=True)
class NameRule:
    """The `name` and `substitution` arguments of `organize_files`."""

    template: str = ""
    substitution: tuple[str, ...] = ()

    def rename_file(self, name: str) -> str:
        return naming.render_name(name, self.template, naming.get_path_values(name, "", None), self.substitution)


def derive_name_rule(examples: Sequence[tuple[str, str]], request: str) -> NameRule | None:
    """The first rule that explains each (old, new) pair that it applies to, and has only words of `request`."""
    for old, new in (pair for pair in examples if pair[0] != pair[1]):
        for rule in _list_rules(old, new):
            literals = [*naming.PLACEHOLDER.sub("\n", rule.template).splitlines(), *rule.substitution]
            literals = [literal for literal in literals if literal != splitext(old)[1]]
            is_stated = all(literal.strip(" _-.()").casefold() in request.casefold() for literal in literals)
            is_consistent = all(rule.rename_file(name) in (expected, name) for name, expected in examples)
            if is_stated and is_consistent and rule.rename_file(old) == new:
                return rule
    return None


def _list_rules(old: str, new: str) -> Iterator[NameRule]:
    stem, suffix = splitext(old)
    new_stem, new_suffix = splitext(new)
    if stem == new_stem:
        yield NameRule(substitution=(suffix, new_suffix))
    yield from (NameRule(f"{{{placeholder}}}") for placeholder in naming.NAME_CASES)
    if stem in new_stem and not naming.PLACEHOLDER.search(new_stem):
        yield NameRule(new_stem.replace(stem, "{name}", 1))
    old_tokens, new_tokens = map(naming.split_name, (stem, new_stem))
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old_tokens, new_tokens).get_opcodes():
        if tag in ("replace", "delete"):
            yield NameRule(substitution=("".join(old_tokens[start:end]), "".join(new_tokens[new_start:new_end])))
