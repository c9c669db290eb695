"""Generate 30 unsorted household documents with ground truth, beside six directories of filed ones.

Usage: python -m benchmarks.walkthrough.corpus DIRECTORY [--seed N]. The ground truth is printed as JSON.
"""

import argparse
import json
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Literal

from benchmarks.tasks.documents import builders, fixtures

type FileFormat = Literal["pdf", "docx", "scan", "photo"]

YEAR = 2026
CUSTOMER = "Ms R. Pellow\n6 Teasel Close\nWexcombe"
VAT_RATE = 0.2
NAME_TEMPLATES = {
    "pdf": "download{:03}.pdf",
    "docx": "Document{}.docx",
    "scan": "scan{:04}.pdf",
    "photo": "IMG_{:04}.jpg",
}
WATER_LETTERHEAD = "Wend Valley Water\nReservoir Road, Eldersham"
COUNCIL_LETTERHEAD = "Eldersham District Council\nCivic Offices, Eldersham"
LETTINGS_LETTERHEAD = "Ormsby Lettings\n14 Market Place, Wexcombe"
DENTIST_LETTERHEAD = "Norbeck Dental Practice\n9 Bridge Street, Norbeck"
BANK = fixtures.BANK_LETTERHEAD
SCHOOL = fixtures.SCHOOL_LETTERHEAD
SURGERY = fixtures.SURGERY_LETTERHEAD

# The expected directory, the format, the letterhead, the subject and the body of each letter.
LETTERS: list[tuple[str, FileFormat, str, str, str]] = [
    ("Bank", "pdf", BANK, "Change to your interest rate", "The rate on your savings account falls from 3.1% to 2.8%."),
    ("Bank", "pdf", BANK, "Your overdraft", "We have reviewed your current account. Your limit stays at £500."),
    ("Bank", "scan", BANK, "Your new debit card", "Your card expires soon. We will post the new one separately."),
    ("Bank", "docx", "Norbeck Building Society\n1 High Street, Norbeck", "Your ISA", "Your fixed term has ended."),
    ("Health", "pdf", fixtures.HOSPITAL_LETTERHEAD, "Physiotherapy", "Please attend Clinic 4 for your knee at 10.20."),
    ("Health", "scan", SURGERY, "Blood test result", "Your iron is a little low. Please book a call with the nurse."),
    ("Health", "docx", SURGERY, "Medication review", "Your repeat prescription is due for its yearly review."),
    ("Health", "pdf", DENTIST_LETTERHEAD, "Check-up", "It is six months since your last visit. Please book again."),
    ("House", "pdf", WATER_LETTERHEAD, "Work in your street", "Your water will be off for one morning next week."),
    ("House", "scan", COUNCIL_LETTERHEAD, "Bin collections", "Your rubbish will be collected on Thursdays in future."),
    (
        "House",
        "docx",
        LETTINGS_LETTERHEAD,
        "Your tenancy",
        "Your landlord offers to renew for a year at the same rent.",
    ),
    ("House", "pdf", LETTINGS_LETTERHEAD, "Gas safety check", "An engineer will inspect your boiler. Please be in."),
    ("School", "docx", SCHOOL, "Year 5 trip", "The class will visit the castle. Please return the consent form."),
    ("School", "docx", SCHOOL, "Parents' evening", "Please choose a time to meet your child's teacher."),
    ("School", "scan", SCHOOL, "Swimming lessons", "Pupils need a towel and a swimming cap every Tuesday this term."),
]
INVOICE_FORMATS: list[FileFormat] = ["pdf", "pdf", "scan", "pdf", "pdf", "pdf", "scan", "pdf"]
# The shop and the item of each receipt photo. An item in `FUELS` is sold by the litre.
FUELS = ("Unleaded", "Diesel")
RECEIPTS = [
    ("Norbeck Service Station", "Unleaded"),
    ("Norbeck Service Station", "Unleaded"),
    ("Ridgeway Filling Station", "Unleaded"),
    ("Eldersham Garage", "Diesel"),
    ("Fenwick Grocers", "Vegetables"),
    ("The Copper Kettle Cafe", "Lunch for two"),
    ("Garside Books", "Paperbacks"),
]


@dataclass(frozen=True)
class Document:
    """`directory` is where it belongs. Only invoices and receipts have a `total`."""

    name: str
    kind: Literal["letter", "invoice", "receipt"]
    directory: str
    sender: str
    issue_date: date
    total: float | None = None
    is_fuel: bool = False
    data: bytes = field(default=b"", repr=False)

    @property
    def filed_path(self) -> str:
        return f"{self.directory}/{self.issue_date} {self.sender.rstrip('.')}{Path(self.name).suffix}"


@dataclass(frozen=True)
class Corpus:
    unsorted: list[Document]
    filed: list[Document]


class DocumentBuilder:
    """Gives each document a unique, meaningless file name and a unique date."""

    def __init__(self, seed: int) -> None:
        self._rng = Random(seed)
        self._numbers = self._rng.sample(range(1, 400), 100)
        self._dates = [date(YEAR, month, day) for month in range(1, 11) for day in range(13, 29)]
        self._rng.shuffle(self._dates)

    def build_letter(
        self, directory: str, file_format: FileFormat, letterhead: str, subject: str, body: str
    ) -> Document:
        issue_date = self._dates.pop()
        layout = self._rng.randrange(len(builders.PDF_LAYOUTS))
        sender = letterhead.partition("\n")[0]
        blocks = [CUSTOMER, builders.format_date(issue_date, layout), f"# {subject}", "Dear Ms Pellow,", body]
        build = builders.build_docx if file_format == "docx" else builders.build_pdf
        data = build(letterhead, *blocks, "Yours sincerely,", layout=layout)
        if file_format == "scan":
            data = builders.build_scan(self._rng, data)
        return Document(self._generate_name(file_format), "letter", directory, sender, issue_date, data=data)

    def build_invoice(self, index: int, file_format: FileFormat) -> Document:
        issue_date = self._dates.pop()
        letterhead = fixtures.SUPPLIERS[index % len(fixtures.SUPPLIERS)]
        net = fixtures.generate_amount(self._rng, 40, 1200)
        number = str(self._rng.randint(10_000, 99_999))
        data = fixtures.build_invoice(letterhead, "R. Pellow", number, issue_date, net, layout=index)
        if file_format == "scan":
            data = builders.build_scan(self._rng, data)
        total = round(net + round(net * VAT_RATE, 2), 2)
        sender = letterhead.partition("\n")[0]
        return Document(self._generate_name(file_format), "invoice", "Invoices", sender, issue_date, total, data=data)

    def build_receipt(self, shop: str, item: str) -> Document:
        issue_date = self._dates.pop()
        is_fuel = item in FUELS
        total = fixtures.generate_amount(self._rng, 12, 70)
        details = [f"Pump {self._rng.randint(1, 6)}   {total / 1.459:.2f} L @ 145.9p"] if is_fuel else []
        lines = [
            shop.upper(),
            f"{issue_date:%d/%m/%Y}  {timedelta(minutes=self._rng.randint(480, 1140))}",
            "",
            f"{item:<20}{total:>8.2f}",
            *details,
            "",
            f"{'TOTAL':<19}{builders.format_pounds(total):>9}",
            "Paid by card",
            "Thank you",
        ]
        data = builders.build_text_photo(self._rng, "\n".join(lines))
        return Document(self._generate_name("photo"), "receipt", "Receipts", shop, issue_date, total, is_fuel, data)

    def _generate_name(self, file_format: FileFormat) -> str:
        return NAME_TEMPLATES[file_format].format(self._numbers.pop())


def write_corpus(directory: Path, builder: DocumentBuilder) -> Corpus:
    """The filed documents include one invoice and no fuel receipt."""
    unsorted = [
        *(builder.build_letter(*letter) for letter in LETTERS),
        *(builder.build_invoice(index, file_format) for index, file_format in enumerate(INVOICE_FORMATS)),
        *(builder.build_receipt(*receipt) for receipt in RECEIPTS),
    ]
    filed = [
        builder.build_letter("Bank", "pdf", BANK, "Your account", "Your new current account is now open."),
        builder.build_letter("Health", "pdf", SURGERY, "Flu vaccination", "You can now book your flu jab with us."),
        builder.build_letter("House", "pdf", COUNCIL_LETTERHEAD, "Council tax", "Your home stays in band C."),
        builder.build_letter("House", "pdf", "Lumen Energy\nPO Box 7", "Your meter", "Please send a meter reading."),
        builder.build_letter("School", "docx", SCHOOL, "Term dates", "The autumn term starts in September."),
        builder.build_invoice(0, "pdf"),
        builder.build_receipt("Jessop Shoes", "Walking boots"),
    ]
    directory.mkdir(parents=True, exist_ok=True)
    for document in unsorted:
        (directory / document.name).write_bytes(document.data)
    for document in filed:
        path = directory / document.filed_path
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(document.data)
    return Corpus(unsorted, filed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    corpus = write_corpus(arguments.directory, DocumentBuilder(arguments.seed))
    truth = [{key: value for key, value in asdict(item).items() if key != "data"} for item in corpus.unsorted]
    print(json.dumps(truth, default=str, indent=1))


if __name__ == "__main__":
    main()
