"""Held-out tasks that edit or create Word files."""

import re
from datetime import date, timedelta
from io import BytesIO
from random import Random

import docx

from benchmarks.tasks.documents.builders import build_docx, build_pdf, format_date, format_pounds
from benchmarks.tasks.documents.checks import (
    check_bytes,
    check_docx,
    find_value,
    normalize_text,
    read_docx_text,
)
from benchmarks.tasks.documents.fixtures import generate_amount, generate_date, generate_people
from benchmarks.tasks.harness import Task


def correct_committee_minutes(rng: Random) -> Task:
    """The name of the absentee and the previous meeting date also occur in paragraphs that must not change."""
    chair, absentee, treasurer, secretary, other_absentee = generate_people(rng, 5)
    previous_date = date(2027, 2, rng.randint(13, 20))
    new_date = previous_date + timedelta(7)
    data = build_docx(
        "Tanner Row Allotment Society",
        "# Minutes of the January committee meeting",
        f"**Present:** {chair}, {absentee}, {treasurer}, {secretary}",
        f"**Apologies:** {other_absentee}",
        "# Finance",
        f"{treasurer} reported a balance of **{format_pounds(generate_amount(rng, 600, 1900))}**.",
        "# Site matters",
        f"The committee thanked {absentee} for repairing the gate.",
        f"Seed potato orders close on {format_date(previous_date)}.",
        [["Action", "Who"], ["Order a skip", chair], ["Update the waiting list", secretary]],
        "# Next meeting",
        f"We meet again on **{format_date(previous_date)}** at 7.30 pm in the scout hut.",
        footer="Subject to approval",
    )

    def match_line(actual: str, original: str) -> bool:
        if original.startswith("Present:"):
            expected, excluded = ["Present", chair, treasurer, secretary], [absentee, other_absentee]
        elif original.startswith("Apologies:"):
            expected, excluded = ["Apologies", absentee, other_absentee], [chair, treasurer, secretary]
        elif original.startswith("We meet again"):
            expected, excluded = [new_date, "7.30", "scout hut"], [previous_date]
        else:
            return normalize_text(actual) == normalize_text(original)
        return all(find_value(actual, value) for value in expected) and not any(
            find_value(actual, value) for value in excluded
        )

    def match_minutes(actual_data: bytes) -> bool:
        actual_lines, original_lines = (read_docx_text(content).splitlines() for content in (actual_data, data))
        document = docx.Document(BytesIO(actual_data))
        bold_text = "".join(run.text for paragraph in document.paragraphs for run in paragraph.runs if run.bold)
        return (
            len(actual_lines) == len(original_lines)
            and all(map(match_line, actual_lines, original_lines, strict=True))
            and len(document.tables) == 1
            and all(label in bold_text for label in ("Present", "Apologies", "£"))
        )

    return Task(
        f"Two corrections to the allotment minutes, please. {absentee} wasn't there and should be under apologies "
        f"instead, and the next meeting has moved to {new_date.day} February.",
        {
            "minutes January.docx": data,
            "plot holders.docx": build_docx("", "# Plot holders", [["Plot 4", absentee], ["Plot 9", chair]]),
        },
        {"minutes January.docx": check_bytes(match_minutes)},
    )


def write_storage_notice(rng: Random) -> Task:
    """A later letter supersedes the unit number in the agreement."""
    [customer] = generate_people(rng, 1)
    letterhead = "Keepwell Self Storage\n12 Gasworks Lane, Stowbury"
    recipient = f"{customer}\n{rng.randint(2, 70)} Heron Close, Stowbury"
    account_number = f"KW{rng.randint(200000, 899999)}"
    previous_unit, current_unit = (f"B{number}" for number in rng.sample(range(110, 390), 2))
    end_date = generate_date(rng, 2027, rng.randint(5, 8))
    agreement = build_pdf(
        letterhead,
        "# Storage agreement",
        recipient,
        [
            ["Account number", account_number],
            ["Unit", previous_unit],
            ["Start date", format_date(generate_date(rng, 2025, 4))],
            ["Monthly charge", format_pounds(rng.randint(60, 130))],
        ],
        "Either party may end this agreement by giving 14 days' notice in writing.",
    )
    transfer_letter = build_pdf(
        letterhead,
        recipient,
        format_date(generate_date(rng, 2026, 6)),
        f"Dear {customer},",
        f"Thank you for moving out of unit {previous_unit} because of the roof works. Your unit is now "
        f"{current_unit}, on a permanent basis. Your charge and all other terms are unchanged.",
        "Yours sincerely,\nThe site manager",
    )
    notice_pattern = re.compile(r"notice|terminat|cancel|vacat|\bend|giv\w+ up|mov\w+ out")
    return Task(
        f"Write a short letter from me to the storage company saying I'm giving up my unit on {format_date(end_date)}. "
        "Put in my account number and the number of the unit I have now, and save it as notice.docx.",
        {"storage agreement.pdf": agreement, "storage letter.pdf": transfer_letter},
        {"notice.docx": check_docx(customer, "Keepwell", account_number, current_unit, end_date, notice_pattern)},
    )
