"""Matching the words of a request against file names, without knowledge of any language."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import combinations
from posixpath import basename, splitext

from desktop_agent.core.naming import natural_sort_key
from desktop_agent.operators.values import fold

_SUFFIX = (
    r"\.(?:txt|md|csv|tsv|json|xml|ya?ml|ini|log|html?|py|js|sh|pdf|docx|xlsx|pptx|odt|ods|zip|png|jpe?g|svg|eml|ics)"
)
_FILE_NAME = re.compile(
    rf"(?<=[\"“«„'‘`])\w[\w/ -]*{_SUFFIX}(?=[\"”»“'’`])|(?<![\w.*<>{{}}@/-])\w[\w/-]*{_SUFFIX}(?![A-Za-z0-9])",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{3,30}|(?<!\d)\d{4}(?!\d)")
_MAX_REQUEST_CHARS = 2000
_MIN_NAME_CHARS = 3
_MIN_INFLECTED_CHARS = 4
_MIN_MISSPELLED_CHARS = 6
_MAX_LENGTH_DIFFERENCE = 3
_MIN_SPELLING_SIMILARITY = 0.85
_MAX_IMPLIED_FILES = 3
_MAX_NAME_WORDS = 5
_MAX_COMPARED_FILES = 20
_MIN_VERSION_SIMILARITY = 0.5


def find_file_names(text: str) -> list[str]:
    """The file names in `text`. Of an unquoted name with spaces, only the last word is found."""
    return list(dict.fromkeys(_FILE_NAME.findall(re.sub(r"https?://\S+", " ", text))))


def list_name_candidates(last_word: str, text: str) -> list[str]:
    """Every name that can end in `last_word`: it alone, then with each preceding word up to a punctuation mark."""
    preceding = re.search(rf"(?<= )((?:[\w/-]+ )+){re.escape(last_word)}", text)
    words = preceding[1].split()[1 - _MAX_NAME_WORDS :] if preceding and " " not in last_word else []
    return [" ".join([*words[start:], last_word]) for start in range(len(words), -1, -1)]


def is_mentioned(name: str, text: str) -> bool:
    text = text.casefold()
    name = name.casefold()
    if len(name) < _MIN_NAME_CHARS or name not in text:
        return False
    return bool(re.search(rf"(?<![a-z0-9_.-]){re.escape(name)}(?![a-z0-9_-]|\.[a-z])", text))


def find_mentioned(text: str, paths: Iterable[str]) -> list[str]:
    """The paths whose name is in `text`. A full path rules out namesakes, and a longer name rules out its tail."""
    found = [path for path in paths if is_mentioned(basename(path), text)]
    qualified = {basename(path): path for path in found if "/" in path and is_mentioned(path, text)}
    names = {basename(path).casefold() for path in found}
    return [
        path
        for path in found
        if (basename(path) not in qualified or ("/" in path and is_mentioned(path, text)))
        and not _is_only_tail(basename(path).casefold(), names, text.casefold())
    ]


def split_words(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(fold(text))))


def build_word_matcher(text: str) -> Callable[[str], bool]:
    """A test for whether `text` has a word, allowing for inflection and misspelling."""
    words = split_words(text[:_MAX_REQUEST_CHARS])
    return cache(lambda word: any(word == other or _are_similar(word, other) for other in words))


def find_implied_files(text: str, paths: Collection[str]) -> list[str]:
    """The few files whose names best match `text`, if at least half of each name's words occur in it."""
    is_in_text = build_word_matcher(text)
    names = {path: split_words(splitext(basename(path))[0]) for path in paths}
    matches = {path: tuple(filter(is_in_text, words)) for path, words in names.items()}
    group_sizes = Counter(matches.values())
    candidates = [
        path
        for path, matched in matches.items()
        if any(map(str.isalpha, matched))
        and len(matched) * 2 >= len(names[path])
        and group_sizes[matched] <= _MAX_IMPLIED_FILES
    ]
    candidates.sort(key=lambda path: (-len(matches[path]), len(names[path])))
    return candidates[:_MAX_IMPLIED_FILES]


def find_versions(paths: Sequence[str]) -> list[str]:
    """The two files of `paths` whose names are most alike, or none if no two are alike."""
    pairs = list(combinations(paths[:_MAX_COMPARED_FILES], 2))
    ratios = [SequenceMatcher(None, basename(first), basename(second)).ratio() for first, second in pairs]
    return list(pairs[ratios.index(max(ratios))]) if max(ratios, default=0) >= _MIN_VERSION_SIMILARITY else []


def find_series(paths: Sequence[str]) -> list[str]:
    """The largest group of `paths` that differ only in their numbers, or else all of them, in natural order."""
    groups = defaultdict[str, list[str]](list)
    for path in paths:
        groups[re.sub(r"\d+", "", path)].append(path)
    series = max(groups.values(), key=len, default=[])
    return sorted(series if len(series) > 1 else paths, key=natural_sort_key)


def _is_only_tail(name: str, names: Collection[str], text: str) -> bool:
    return any(other.endswith(f" {name}") and text.count(other) == text.count(name) for other in names)


def _are_similar(word: str, other: str) -> bool:
    shorter, longer = sorted((word, other), key=len)
    if word[0] != other[0] or word.isdecimal() or len(shorter) < _MIN_INFLECTED_CHARS:
        return False
    if len(longer) - len(shorter) > _MAX_LENGTH_DIFFERENCE:
        return False
    stem_length = max(_MIN_INFLECTED_CHARS + 1, len(shorter) - 2)
    if word[:stem_length] == other[:stem_length] or longer[:-1] == shorter:
        return True
    return (
        len(shorter) >= _MIN_MISSPELLED_CHARS and SequenceMatcher(None, word, other).ratio() > _MIN_SPELLING_SIMILARITY
    )
