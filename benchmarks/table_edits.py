"""The cost of editing large tables, as a ratio to a baseline that is measured in the same run.

A one-cell edit of a workbook is compared with unzipping and zipping the file. An append to a CSV file is compared with
reading the file with `csv.reader`. Each edit runs through the draft and the worker process.
"""

import argparse
import csv
import io
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil
import xlsxwriter

from desktop_agent import Agent, Effect, ScriptedModel, ToolResultEvent, Workspace, call, tool
from desktop_agent.documents.readers.cell_diff import list_changed_cells
from desktop_agent.documents.tables.edits import SetCell
from desktop_agent.workspace.document_edits import replace_text
from desktop_agent.workspace.table_edits import apply_table_edits
from desktop_agent.workspace.table_session import TableSession

WORKBOOK_ROW_COUNT = 500_000
CSV_ROW_COUNT = 1_000_000
HEADER = ["Order", "Shop", "Units", "Amount"]


def generate_rows(row_count: int) -> Iterator[list[object]]:
    yield list(HEADER)
    for index in range(row_count):
        yield [f"A{index}x", f"Shop {index * 7 % 31}", index % 20 + 1, index * 7919 % 100_000 / 100]


def create_workbook(path: Path, row_count: int) -> None:
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(generate_rows(row_count)):
            sheet.write_row(index, 0, row)


def copy_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))


def read_csv(path: Path) -> None:
    with path.open(newline="") as stream:
        list(csv.reader(stream))


def get_cpu_seconds() -> float:
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure_call(function: Callable[[], object]) -> tuple[float, float]:
    """Return the elapsed time and the CPU time, in seconds."""
    start = time.perf_counter()
    cpu_start = get_cpu_seconds()
    function()
    return time.perf_counter() - start, get_cpu_seconds() - cpu_start


def measure_edit(path: Path, edit: Callable[[Workspace], object]) -> tuple[tuple[float, float], Path]:
    """Return the times of `edit`, and a copy of the edited file."""
    times = []
    result_path = path.parent.parent / f"edited{path.suffix}"

    @tool(effect=Effect.DRAFT)
    def run_edit(workspace: Workspace) -> None:
        """Run the edit."""
        checkpoint = workspace.draft.create_snapshot()
        workspace.read_table("warm-up.csv")  # starts the worker process
        times.append(measure_call(partial(edit, workspace)))
        result_path.write_bytes(workspace.read_bytes(path.name))
        workspace.draft.restore_snapshot(checkpoint)

    with Agent(model=ScriptedModel(call("run_edit"), *["Done."] * 3), workspace=path.parent, tools=[run_edit]) as agent:
        result = next(event for event in list(agent.stream("Go")) if isinstance(event, ToolResultEvent))
    assert result.ok, result.content
    return times[0], result_path


def print_ratio(name: str, times: tuple[float, float], baseline: tuple[float, float]) -> None:
    elapsed = f"{times[0]:6.2f} s against {baseline[0]:5.2f} s, ratio {times[0] / baseline[0]:.2f}"
    print(f"{name:28} {elapsed} (CPU time ratio {times[1] / max(baseline[1], 0.01):.2f})", flush=True)


def run_benchmarks(directory: Path, scale: float) -> None:
    (directory / "warm-up.csv").write_text("a,b\n1,2\n")
    csv_path = directory / "orders.csv"
    with csv_path.open("w", newline="") as stream:
        csv.writer(stream).writerows(generate_rows(round(CSV_ROW_COUNT * scale)))
    new_row = ["B1", "Shop 1", 2, 3.5]
    times, result = measure_edit(csv_path, lambda workspace: TableSession(workspace).append_rows("orders.csv", new_row))
    assert result.read_bytes() == csv_path.read_bytes() + b"B1,Shop 1,2,3.5\r\n"
    print_ratio("CSV, append one row", times, measure_call(partial(read_csv, csv_path)))

    path = directory / "orders.xlsx"
    row_number = round(WORKBOOK_ROW_COUNT * scale) // 2
    create_workbook(path, round(WORKBOOK_ROW_COUNT * scale))
    baseline = measure_call(partial(copy_archive, path))
    workbook_edits: dict[str, Callable[[Workspace], object]] = {
        "Workbook, set one cell": lambda workspace: apply_table_edits(
            workspace, path.name, [SetCell(row_number, "Order", "B1")]
        ),
        "Workbook, replace one text": lambda workspace: replace_text(workspace, path.name, f"A{row_number - 2}x", "B1"),
    }
    for name, edit in workbook_edits.items():
        times, result = measure_edit(path, edit)
        assert list_changed_cells(str(path), str(result)) == [("Sheet1", f"A{row_number}", f"A{row_number - 2}x", "B1")]
        print_ratio(name, times, baseline)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the fraction of the full row counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DESKTOP_AGENT_HOME"] = f"{scratch}/data"
        directory = Path(scratch, "workspace")
        directory.mkdir()
        run_benchmarks(directory, arguments.scale)


if __name__ == "__main__":
    main()
