"""Fictional names and task constructors for the document tasks."""

from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import PurePosixPath
from random import Random

from benchmarks.tasks.checks import equals_content
from benchmarks.tasks.documents.builders import PAGE_BREAK, Block, build_pdf, format_date, format_pounds
from benchmarks.tasks.fixtures import NAMES
from benchmarks.tasks.harness import Task

SURNAMES = [
    "Ashdown",
    "Brackley",
    "Corwin",
    "Dunmore",
    "Ellery",
    "Fenwick",
    "Garside",
    "Holloway",
    "Ibbotson",
    "Jessop",
    "Kerridge",
    "Lockyer",
    "Marwood",
    "Nettleton",
    "Ormsby",
    "Pellow",
]
CHARITY_LETTERHEAD = "Wexcombe Community Larder\nThe Old Forge, Church Walk, Wexcombe\nsecretary@larder.example"
HOSPITAL_LETTERHEAD = "Wexcombe General Hospital\nInfirmary Road, Wexcombe\nAppointments: 01632 960114"
SURGERY_LETTERHEAD = "Linden House Surgery\n3 Linden Way, Wexcombe\nTel 01632 960230"
BANK_LETTERHEAD = "Harrowgate Mutual Bank\nPO Box 18, Eldersham"
SCHOOL_LETTERHEAD = "Marlpit Lane School\nMarlpit Lane, Eldersham\noffice@marlpit.example"
SUPPLIERS = [
    "Brindle Timber Ltd\nUnit 4, Sawmill Yard, Eldersham",
    "Kestrel Fixings & Tools\n88 Foundry Street, Wexcombe\nsales@kestrel.example",
    "Oakhollow Paints\nTrade Counter, Canal Side, Norbeck",
    "Sedgwick Plant Hire\nDepot Road, Eldersham\nTel 01632 960771",
    "Thornby Glass Co.\n2 Kiln Lane, Norbeck",
]


def generate_people(rng: Random, count: int) -> list[str]:
    """Return `count` full names with unique first names and unique surnames."""
    return [" ".join(parts) for parts in zip(rng.sample(NAMES, count), rng.sample(SURNAMES, count), strict=True)]


def generate_file_names(rng: Random, count: int, template: str = "scan{:04}.pdf") -> list[str]:
    return [template.format(number) for number in rng.sample(range(1, 60), count)]


def generate_date(rng: Random, year: int, month: int) -> date:
    """Return a date whose day exceeds 12, so that numeric spellings are unambiguous."""
    return date(year, month, rng.randint(13, 28))


def generate_amount(rng: Random, minimum: int, maximum: int) -> float:
    return rng.randint(minimum * 100, maximum * 100) / 100


def add_move(task: Task, source_path: str, data: bytes, target_path: str) -> None:
    task.files[source_path] = data
    task.changes |= {source_path: None, target_path: equals_content(data)}


def add_candidate(task: Task, source_path: str, data: bytes, output_directory: str, is_selected: bool) -> None:
    """Require a copy of `source_path` in `output_directory` if `is_selected`, and forbid one otherwise."""
    task.files[source_path] = data
    task.changes[f"{output_directory}/{PurePosixPath(source_path).name}"] = (
        equals_content(data) if is_selected else None
    )


def add_classified_files(task: Task, paths: Sequence[str], documents: Sequence[tuple[str | None, bytes]]) -> None:
    """Require each (directory, data) document to move to that directory only; a directory of None means no move."""
    directories = {directory for directory, _ in documents if directory}
    for path, (directory, data) in zip(paths, documents, strict=True):
        name = PurePosixPath(path).name
        task.files[path] = data
        task.changes |= {f"{other_directory}/{name}": None for other_directory in sorted(directories)}
        if directory:
            add_move(task, path, data, f"{directory}/{name}")


def build_invoice(letterhead: str, customer: str, number: str, issue_date: date, net: float, layout: int) -> bytes:
    """Build an invoice; `layout` selects the labels, the field order and the date format."""
    issued, due, ordered = (format_date(issue_date + timedelta(days), layout) for days in (0, 30, -9))
    tax = round(net * 0.2, 2)
    heading: list[Block] = [
        [
            "# INVOICE",
            [["Invoice no.", number], ["Invoice date", issued], ["Payment due", due]],
            f"Bill to: {customer}",
        ],
        [f"{customer}\nYour order of {ordered}", f"# Tax Invoice {number}", f"Date of issue: {issued}"],
        [f"Please pay by {due}", "# Sales invoice", f"Account: {customer}\nRef {number}\nRaised on {issued}"],
        [f"INV {number} / Dated {issued}", f"SOLD TO: {customer}\nORDER PLACED: {ordered}"],
        [
            f"# Invoice {number}",
            f"For the attention of {customer}",
            f"Ordered {ordered}. Invoiced {issued}. Terms: 30 days.",
        ],
    ][layout % 5]
    total_label = ["Total due", "Amount payable", "Balance to pay", "TOTAL INC VAT", "Grand total"][layout % 5]
    amounts = [["Goods and services as ordered", net], ["VAT at 20%", tax], [total_label, net + tax]]
    table = [[label, format_pounds(amount)] for label, amount in amounts]
    return build_pdf(letterhead, *heading, table, "Please quote the reference with your payment.", layout=layout)


def build_chapters(rng: Random, chapters: dict[str, list[str]], boilerplate: Sequence[str]) -> list[Block]:
    """Return one page per chapter, with two numbered `boilerplate` paragraphs after each specific clause."""
    blocks: list[Block] = []
    for chapter_number, (title, clauses) in enumerate(chapters.items(), 1):
        general_clauses = [template.format(title.lower()) for template in rng.sample(boilerplate, 2 * len(clauses))]
        paragraphs = [
            text
            for index, clause in enumerate(clauses)
            for text in (clause, *general_clauses[2 * index : 2 * index + 2])
        ]
        blocks += [PAGE_BREAK, f"# {chapter_number}. {title}"]
        blocks += [f"{chapter_number}.{number} {text}" for number, text in enumerate(paragraphs, 1)]
    return blocks
