"""What tasks on large documents cost through the library, beside their baselines. It needs ripgrep and 2 GB free.

A ratio is the task's time over the sum of its baseline and the time of a task that does nothing.
"""

import argparse
import csv
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pypdfium2
import xlsxwriter
from python_calamine import CalamineWorkbook
from reportlab.pdfgen.canvas import Canvas

from desktop_agent import Agent, ScriptedModel, ToolResultEvent, call
from desktop_agent.core.messages import Call

WORDS = ["harbor", "lantern", "meadow", "copper", "falcon", "ginger", "marble", "orchid", "pepper", "timber"]
COUNT = "print(sum('ERROR' in line for line in open('server.log')))"


@dataclass
class Case:
    name: str
    file: Path
    step: Call
    baseline: Callable[[], object]  # it returns something that the step's result must hold
    cached: bool = False


def generate_sales(count: int) -> Iterator[list[object]]:
    rng = random.Random(1)
    yield ["Order", "Day", "Shop", "Units", "Amount"]
    for number in range(count):
        day = date(2024, 1, 1) + timedelta(rng.randrange(700))
        yield [f"A{number}", str(day), rng.choice(WORDS), rng.randint(1, 20), rng.randrange(100_000) / 100]


def make_csv(file: Path, rows: int) -> None:
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(generate_sales(rows))


def save_rows(file: Path, rows: Iterator[list[object]]) -> None:
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for row_index, row in enumerate(rows):
            sheet.write_row(row_index, 0, row)


def make_pdf(file: Path, pages: int) -> None:
    rng = random.Random(1)
    canvas = Canvas(str(file))
    for page in range(1, pages + 1):
        text = canvas.beginText(40, 800)
        text.textLines([f"Clause {page}x", *(" ".join(rng.choices(WORDS, k=12)) for _ in range(45))])
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()


def make_log(file: Path, megabytes: int) -> None:
    rng = random.Random(1)
    levels = rng.choices(["INFO ", "ERROR"], [99, 1], k=10_000)
    block = "".join(f"2024-05-01 12:00:00 {level} {' '.join(rng.choices(WORDS, k=10)):73}\n" for level in levels)
    with file.open("w") as stream:
        stream.writelines([block] * megabytes)


def read_pdf_text(file: Path) -> str:
    with pypdfium2.PdfDocument(file) as document:
        return "".join(page.get_textpage().get_text_bounded() for page in document)


def sum_csv(file: Path) -> float:
    with file.open(newline="") as stream:
        return round(sum(float(row["Amount"]) for row in csv.DictReader(stream)))


def sum_sheet(file: Path) -> float:
    sheet = CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False)
    return round(sum(row[4] for row in sheet.to_python()[1:]))


def convert_csv_to_sheet(file: Path, target: Path) -> str:
    with file.open(newline="") as stream:
        rows = csv.reader(stream)
        save_rows(target, iter([next(rows), *([*row[:3], int(row[3]), float(row[4])] for row in rows)]))
    return "saved"


def read_head(file: Path) -> str:
    with file.open() as stream:
        return stream.read(6000)[:9]


def run_counting_command(*command: object, cwd: Path | None = None) -> int:
    return int(subprocess.check_output([*map(str, command)], cwd=cwd))


def iter_cases(root: Path, scale: float) -> Iterator[Case]:
    def get_cached_file(name: str, make: Callable[[Path, int], None], size: int) -> Path:
        size = max(1, round(size * scale))
        file = root / f"{size} {name}" / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            make(root / "unfinished", size)
            (root / "unfinished").rename(file)
        return file

    pdf = get_cached_file("terms.pdf", make_pdf, 1000)
    text = root / "terms.txt"
    text.write_text(read_pdf_text(pdf))
    read = call("read_file", path=pdf.name)
    find = call("search_files", query="clause 1x")
    yield Case("PDF, first read", pdf, read, lambda: read_pdf_text(pdf)[:9])
    yield Case("PDF, cached read", pdf, read, lambda: text.read_text()[:9], cached=True)
    yield Case(
        "PDF, search",
        pdf,
        find,
        lambda: f"[{run_counting_command('rg', '-ic', 'clause 1x', text)} matching",
        cached=True,
    )

    table = get_cached_file("sales.csv", make_csv, 500_000)
    sheet = get_cached_file("sales.xlsx", lambda file, rows: save_rows(file, generate_sales(rows)), 500_000)
    for name, file, baseline in (("CSV", table, sum_csv), ("Excel", sheet, sum_sheet)):
        add = call("run_script", code=f"print(round(total({file.name!r}, 'Amount')))")
        yield Case(f"{name}, total", file, add, lambda file=file, baseline=baseline: baseline(file))
    yield Case("Excel, total again", sheet, add, lambda: sum_sheet(sheet), cached=True)

    source = get_cached_file("orders.csv", make_csv, 100_000)
    convert = call("run_script", code="write('orders.xlsx', table('orders.csv'))\nprint('saved')")
    yield Case("CSV to Excel", source, convert, lambda: convert_csv_to_sheet(source, root / "baseline.xlsx"))

    log = get_cached_file("server.log", make_log, 1000)
    find = call("search_files", query="ERROR")
    count = call("execute_code", code=COUNT)
    yield Case("Log, one part", log, call("read_file", path=log.name), lambda: read_head(log))
    yield Case("Log, search", log, find, lambda: f"[{run_counting_command('rg', '-ic', 'ERROR', log):,} matching")
    yield Case(
        "Log, count in Python", log, count, lambda: run_counting_command(sys.executable, "-c", COUNT, cwd=log.parent)
    )


def measure_task(file: Path, step: Call) -> tuple[float, str]:
    """The request names the file, so the time includes its preview in the prompt."""
    with Agent(model=ScriptedModel(step, "Done.", "Done."), workspace=file.parent, confirm=False) as agent:
        start = time.perf_counter()
        results = [event for event in agent.stream(f"Work on {file.name}") if isinstance(event, ToolResultEvent)]
        seconds = time.perf_counter() - start
    for created_path in set(file.parent.iterdir()) - {file}:
        created_path.unlink()
    return seconds, results[0].content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, nargs="+", default=[0.001, 1], help="1 is full size")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the generated files between runs")
    parser.add_argument("--only", default="", help="the start of the cases' names")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.environ["DESKTOP_AGENT_HOME"] = f"{scratch}/data"
        (small_file := Path(scratch, "tiny/a.csv")).parent.mkdir()
        make_csv(small_file, 1)
        first_seconds, _ = measure_task(small_file, call("run_script", code="1"))
        print(f"The first task, which starts the worker: {first_seconds:.3f} s")
        idle = min(measure_task(small_file, call("run_script", code="1"))[0] for _ in range(5))
        print(f"A task that does nothing: {idle:.3f} s")
        for scale in args.scale:
            for case in (c for c in iter_cases(args.keep or Path(scratch), scale) if c.name.startswith(args.only)):
                if not case.cached:
                    shutil.rmtree(f"{scratch}/data/text", ignore_errors=True)
                start = time.perf_counter()
                expected = case.baseline()
                baseline = time.perf_counter() - start
                seconds, result = measure_task(case.file, case.step)
                assert str(expected) in result, (case.name, expected, result[-300:])
                figures = f"{seconds:7.3f} s, baseline {baseline:7.3f} s, ratio {seconds / (baseline + idle):4.1f}"
                print(f"{scale:<6} {case.name:21} {case.file.stat().st_size / 1e6:8.2f} MB {figures}", flush=True)


main()
