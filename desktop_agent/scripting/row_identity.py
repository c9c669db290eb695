"""Interpreter-side wrappers that let a row from `table()` keep its identity until `write()` saves it.

Rows are copied when they cross to the host, so the map from row objects to row IDs must live in the interpreter.
"""

from collections.abc import Collection

_SHARED_SOURCE = """
_row_ids = {}
def _list_row_ids(content, _isinstance=isinstance, _dict=dict, _list=list, _id=id):
    sheets = content.values() if _isinstance(content, _dict) else [content]
    rows = [row for sheet in sheets if _isinstance(sheet, _list) for row in sheet]
    return [_row_ids.get(_id(row), (None, None))[1] for row in rows]
"""
_TABLE_SOURCE = """
def table(*args, _zip=zip, _id=id, **kwargs):
    rows, row_ids = _unwrapped_table(*args, _with_ids=True, **kwargs)
    for row, row_id in _zip(rows if row_ids else [], row_ids):
        _row_ids[_id(row)] = (row, row_id)
    return rows
_host_table = table
"""
_WRITE_SOURCE = """
def {name}(path, content="", *args, **kwargs):
    return _unwrapped_write(path, content, *args, _row_ids=_list_row_ids(content), **kwargs)
_host_{name} = {name}
"""
WRAPPED_FUNCTIONS = ("table", "write")


def build_wrapper_source(function_names: Collection[str]) -> str:
    """The wrappers of the available functions. They call the host as `_unwrapped_table` and `_unwrapped_write`."""
    sources = [_SHARED_SOURCE]
    if "table" in function_names:
        sources.append(_TABLE_SOURCE)
    sources += [_WRITE_SOURCE.format(name=name) for name in ("write", "save") if name in function_names]
    return "".join(sources)
