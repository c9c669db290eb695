"""The files under a directory, as a table that a query can read."""

from datetime import datetime
from posixpath import basename, dirname

from desktop_agent.documents.tables.cells import Cell
from desktop_agent.documents.tables.table import Table
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace

_COLUMNS = ("path", "name", "extension", "folder", "bytes", "modified")


def build_listing(workspace: Workspace, directory: str) -> Table:
    """One row for each file under `directory`, at any depth. No file is opened. Blocks."""
    columns: list[list[Cell]] = [[] for _ in _COLUMNS]
    for path, node in workspace.files(directory):
        modified = datetime.fromtimestamp(node.mtime_ns / 1e9).isoformat(" ", "seconds")
        row: tuple[Cell, ...] = (path, basename(path), get_suffix(path)[1:], dirname(path) or ".", node.size, modified)
        for column, cell in zip(columns, row, strict=True):
            column.append(cell)
    return Table(list(_COLUMNS), columns, [], list(range(1, len(columns[0]) + 1)))
