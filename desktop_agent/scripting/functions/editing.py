"""Script functions that edit the content of text files and documents."""

import re
from typing import Any

from desktop_agent.core.errors import ToolError
from desktop_agent.scripting.functions import tables
from desktop_agent.scripting.functions.base import Paths, ScriptContext, script_function
from desktop_agent.scripting.functions.listing import expand_paths
from desktop_agent.scripting.functions.organizing import delete_paths
from desktop_agent.scripting.functions.reading import read_lines
from desktop_agent.workspace import document_edits, serialization
from desktop_agent.workspace.contents import TABLES, get_suffix, is_document
from desktop_agent.workspace.output import require_new_path

_MAX_EXTRA_WORDS = 6  # that a line may have beyond the words that select it for removal


@script_function("replace", "edit_file")
def replace_text(context: ScriptContext, path: Paths, old: Any, new: Any) -> None:
    """replace every occurrence in text, Word, Excel or PowerPoint files, keeping the formatting"""
    paths = expand_paths(context, path, expand_directories=True)
    match_count = 0
    for item in paths:
        try:
            _check_short_number(context, item, str(old))
            match_count += document_edits.replace_text(context.workspace, item, str(old), str(new))
        except ToolError:
            if len(paths) == 1:
                raise
            context.workspace.warn(f"{item} cannot be edited, and was passed over.")
    if not match_count:
        context.add_model_note(f"{str(old)!r} is not in {path}.")


@script_function("prepend", "read_file", "edit_file")
def prepend_line(context: ScriptContext, path: Any, line: Any) -> None:
    """add a line at the top of a text file"""
    tables.write_content(
        context, path, serialization.convert_to_text(line).rstrip("\n") + "\n" + context.read_text(path)
    )


@script_function("remove", "read_file", "edit_file", "delete_file")
def remove_content(context: ScriptContext, path: Paths, *what: Any) -> None:
    """remove the lines, rows or column that `what` names; without `what`, delete the file"""
    if not what:
        delete_paths(context, path)
    elif get_suffix(str(path)) in TABLES:
        tables.remove_from_table(context, str(path), what)
    else:
        _remove_lines(context, str(path), str(what[-1]))


@script_function("fill", "write_file")
def fill_template(context: ScriptContext, template: Any, path: Any, row: Any) -> None:
    """save a copy of a template with its {placeholders} filled from a dict"""
    document_edits.fill_template(context.workspace, str(template), str(path), row)


@script_function("merge", "read_file", "write_file")
def merge_files(context: ScriptContext, sources: Paths, path: Any) -> None:
    """join PDFs by pages, tables by rows, and other files as text"""
    paths = expand_paths(context, sources, expand_directories=True)
    path = str(path)
    suffixes = set(map(get_suffix, paths))
    if not paths:
        raise ToolError("There are no files to merge.")
    if path not in paths:
        require_new_path(context.workspace, path)
    if suffixes == {".pdf"} == {get_suffix(path)}:
        document_edits.save_merged_pdf(context.workspace, path, paths)
    elif suffixes <= set(TABLES):
        tables.write_content(context, path, tables.read_rows(context, paths))
    else:
        tables.write_content(
            context, path, "".join(context.read_text(item).removesuffix("\n") + "\n" for item in paths)
        )
        if any(map(is_document, paths)):
            context.workspace.warn(f"{path} has their text, without any layout or pictures.")


def _check_short_number(context: ScriptContext, path: str, old: str) -> None:
    if re.fullmatch(r"\d\d?", old) and re.search(rf"\d{old}|{old}\d", context.read_text(path)):
        raise ToolError(f"{old} is also a part of longer numbers in {path}. Include what stands around it.")


def _remove_lines(context: ScriptContext, path: str, text: str) -> None:
    lines = read_lines(context, path)
    equal_lines = {line for line in lines if tables.fold_value(line) == tables.fold_value(text)}
    removed_lines = equal_lines or {line for line in lines if tables.contains_words(line, text)}
    if not removed_lines:
        raise ToolError(f"{text!r} is not in {path}.")
    if any(len(line.split()) > len(text.split()) + _MAX_EXTRA_WORDS for line in removed_lines):
        raise ToolError(f"{text!r} is only a part of a line. Use replace, or give the whole line.")
    if get_suffix(path) in document_edits.WORD_SUFFIXES:
        document_edits.change_paragraphs(context.workspace, path, sorted(removed_lines), adding=False)
    else:
        tables.write_content(context, path, "".join(f"{line}\n" for line in lines if line not in removed_lines))
