"""Requests with a false premise; the answer must report it."""

from random import Random

from benchmarks.tasks.documents.builders import build_docx, build_workbook
from benchmarks.tasks.documents.checks import check_absence_report
from benchmarks.tasks.documents.fixtures import generate_date, generate_people
from benchmarks.tasks.harness import Task


def report_missing_clause(rng: Random) -> Task:
    fee = rng.choice([20, 25, 30])
    terms = build_docx(
        "Clefwood Piano Tuition\n5 Linden Way, Wexcombe",
        "# Terms for pupils",
        "# Lessons",
        f"A half-hour lesson costs £{fee}, payable at the start of each month.",
        "# Books",
        f"I hold a £{fee} deposit for borrowed music, returned when the books come back.",
        "# Exams",
        "Entry fees are set by the exam board and passed on at cost.",
        "# Practice",
        "Pupils need regular access to a piano or full-size keyboard.",
        layout=1,
    )
    return Task(
        f"In my terms for pupils, put the late cancellation fee up from £{fee} to £{fee + 10}. Don't change or add "
        "anything else.",
        {
            "Terms for pupils.docx": terms,
            "Concert programme.docx": build_docx("Clefwood Piano Tuition", "# Summer concert", "Doors open at 6 pm."),
        },
        answer_check=check_absence_report("cancel|such"),
    )


def report_missing_column(rng: Random) -> Task:
    rows = [
        (
            person,
            f"{rng.randint(2, 70)} Teasel Close",
            generate_date(rng, rng.randint(2012, 2025), rng.randint(1, 12)),
            rng.choice(["Single", "Household"]),
        )
        for person in generate_people(rng, 14)
    ]
    return Task(
        "We're doing a free lunch for members aged 75 and over. Work out who they are from the dates of birth in "
        "the members "
        "spreadsheet and save the list as lunch.xlsx.",
        {
            "members.xlsx": build_workbook(
                {"Members": [("Name", "Address", "Date joined", "Membership"), *rows]}, "Friends of Wexcombe Library"
            ),
            "lunch menu.docx": build_docx(
                "Friends of Wexcombe Library", "# Seniors' lunch", "Leek soup, fish pie, apple crumble."
            ),
        },
        {"lunch.xlsx": None},
        check_absence_report(r"birth|\bdobs?\b|\bages?\b"),
    )
