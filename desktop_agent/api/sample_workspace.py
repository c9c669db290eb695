"""Generate a workspace of fictional documents, on which a new user can try tasks."""

import csv
import itertools
import shutil
from datetime import date
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core.errors import SetupError, ToolError
from desktop_agent.documents.worker import isolated
from desktop_agent.documents.writers import prose

_DISCLAIMER = "This is a sample document. The business and all figures are fictional."


class _Invoice(NamedTuple):
    file_name: str
    vendor: str
    category: str
    month: int
    description: str
    amount: float


_INVOICES = (
    _Invoice("scan_0001.pdf", "Example Energy", "Utilities", 1, "Electricity, January", 84.20),
    _Invoice("scan_0002.pdf", "Placeholder Plumbing", "Repairs", 2, "Repair of the kitchen tap", 135.00),
    _Invoice("scan_0003.pdf", "Example Energy", "Utilities", 2, "Electricity, February", 79.65),
    _Invoice("download.pdf", "Make-Believe Mobile", "Phone", 3, "Mobile plan, March", 19.99),
    _Invoice("download (1).pdf", "Imaginary Bicycles", "Repairs", 3, "New brakes and chain", 62.50),
)
_LETTERS = {
    "Document1.docx": (
        "# Tenancy agreement\n\nNowhere Lettings, 1 Example Street, Sampletown\n\nDate: {year}-01-01\n\n"
        "## Rent\n\nThe monthly rent is EUR 750.00, due on the first day of each month. The deposit is EUR 1,500.00."
        "\n\n## Notice\n\nEither party may end this agreement with three months' written notice."
    ),
    "scan_0004.pdf": (
        "# Home insurance renewal\n\nPretend Insurance, 2 Example Street, Sampletown\n\nDate: {year}-03-20\n\n"
        "Dear customer,\n\nYour policy SAMPLE-001 renews on {year}-05-01. The yearly premium is EUR 148.00, "
        "and the excess is EUR 250.00 for each claim."
    ),
}
_MONTHLY_PAYMENTS = (
    (1, "Nowhere Lettings", "Rent", 750.00),
    (6, "Fictional Foods", "Groceries", 58.35),
    (20, "Fictional Foods", "Groceries", 71.10),
)
_INVOICE_DAY = 12
_PAYMENT_DAY = 15


def create_sample_workspace(parent_directory: Path, name: str) -> Path:
    """Create a new directory in `parent_directory`, and number `name` if it exists. This blocks."""
    directory = None
    try:
        directory = _create_unique_directory(parent_directory, name)
        _write_files(directory, date.today().year - 1)
    except (OSError, ToolError) as error:
        if directory:
            shutil.rmtree(directory, ignore_errors=True)
        raise SetupError(
            f"The sample folder cannot be created in {parent_directory} ({error}). Check free space and permissions."
        ) from error
    return directory


def _create_unique_directory(parent_directory: Path, name: str) -> Path:
    names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    directory = next(path for path in map(parent_directory.joinpath, names) if not path.exists(follow_symlinks=False))
    directory.mkdir(parents=True)
    return directory


def _write_files(directory: Path, year: int) -> None:
    documents = {name: text.format(year=year) for name, text in _LETTERS.items()}
    for number, invoice in enumerate(_INVOICES, start=1):
        documents[invoice.file_name] = _format_invoice(invoice, number, year)
    for name, text in documents.items():
        write_document = prose.write_pdf if name.endswith(".pdf") else prose.write_word
        isolated(write_document)(str(directory / name), f"{text}\n\n*{_DISCLAIMER}*")
    with (directory / "payments.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("Date", "Payee", "Category", "Amount"), *_list_payments(year)])


def _format_invoice(invoice: _Invoice, number: int, year: int) -> str:
    return (
        f"# {invoice.vendor}\n\nInvoice SAMPLE-{number:04}\n\nDate: {date(year, invoice.month, _INVOICE_DAY)}\n\n"
        f"| Description | Amount |\n|---|--:|\n| {invoice.description} | {invoice.amount:.2f} |\n\n"
        f"**Total due: EUR {invoice.amount:.2f}**"
    )


def _list_payments(year: int) -> list[tuple[date, str, str, str]]:
    payments = [(date(year, item.month, _PAYMENT_DAY), item.vendor, item.category, item.amount) for item in _INVOICES]
    for month in {invoice.month for invoice in _INVOICES}:
        payments += [
            (date(year, month, day), payee, category, amount) for day, payee, category, amount in _MONTHLY_PAYMENTS
        ]
    return [(day, payee, category, f"{amount:.2f}") for day, payee, category, amount in sorted(payments)]
