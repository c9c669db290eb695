"""Held-out questions and a request with a false premise. No input file may change."""

import re
from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import PAGE_BREAK, build_pdf, build_workbook, format_date, format_pounds
from benchmarks.tasks.documents.checks import MAX_ANSWER_LENGTH, check_absence_report, check_answer, normalize_text
from benchmarks.tasks.documents.fixtures import generate_amount, generate_date, generate_file_names, generate_people
from benchmarks.tasks.harness import Files, Task


def find_leak_excess(rng: Random) -> Task:
    """The schedule of the previous year and the motor policy list other excesses."""
    [policyholder] = generate_people(rng, 1)
    previous_excess, current_excess = sorted(rng.sample(range(275, 700, 25), 2))
    standard_excess = rng.choice([100, 150])
    policy_number = f"H{rng.randint(300000, 899999)}"
    start_date = generate_date(rng, 2026, 9)

    def build_schedule(year: int, water_excess: int) -> bytes:
        period = [start_date.replace(year=year), start_date.replace(year=year + 1) - timedelta(1)]
        return build_pdf(
            "Larchmont Mutual Insurance\nPO Box 71, Stowbury",
            "# Home insurance schedule",
            [
                ["Policyholder", policyholder],
                ["Policy number", policy_number],
                ["Period of cover", " to ".join(map(format_date, period))],
                ["Buildings", "£400,000"],
                ["Contents", "£60,000"],
            ],
            PAGE_BREAK,
            "# Excesses",
            "Only one excess applies to each claim.",
            [
                ["Escape of water from pipes, tanks or appliances", f"£{water_excess}"],
                ["Flood from rivers or rainfall", "£750"],
                ["Subsidence", "£1,000"],
                ["All other claims", f"£{standard_excess}"],
            ],
            layout=4,
        )

    motor_schedule = build_pdf(
        "Waymark Motor Insurance",
        "# Car insurance schedule",
        [["Policyholder", policyholder], ["Start date", format_date(generate_date(rng, 2026, 11))], ["Excess", "£200"]],
    )
    documents = [build_schedule(2025, previous_excess), build_schedule(2026, current_excess), motor_schedule]
    match_excess = check_answer(current_excess, distractors=[previous_excess])
    return Task(
        "The washing machine has leaked and ruined the kitchen floor. If I claim on my current insurance, how much "
        "is the excess?",
        dict(zip(generate_file_names(rng, len(documents), "schedule_{}.pdf"), documents, strict=True)),
        # The year of the superseded schedule counts as a contrast marker for `previous_excess`.
        answer_check=lambda answer: match_excess(re.sub(r"\b2025\b|\bexpired\b|\bolder\b", "previous", answer)),
    )


def sum_work_mileage(rng: Random) -> Task:
    """The log has a title row, covers three months and includes personal trips."""
    destinations = {
        "Client visit": ["Copley Cross", "Lidgate", "Upper Stow", "Ridgeway Farm"],
        "Supplies": ["Wholesaler", "Trade counter"],
        "Personal": ["Supermarket", "Swimming pool", "Mum's"],
    }
    selected_month = rng.choice([10, 11])
    rows = []
    for month in (9, 10, 11):
        purposes = rng.sample(list(destinations), 18, counts=[11, 3, 4])
        for day, purpose in zip(sorted(rng.sample(range(1, 31), 18)), purposes, strict=True):
            rows.append((date(2026, month, day), rng.choice(destinations[purpose]), purpose, rng.randint(8, 46)))
    work_miles = sum(miles for day, _, purpose, miles in rows if day.month == selected_month and purpose != "Personal")
    header = ("Date", "Destination", "Purpose", "Miles")
    return Task(
        f"How many miles did I drive for work in {date(2026, selected_month, 1):%B}? Count everything in my log "
        "except the personal trips.",
        {"mileage.xlsx": build_workbook({"Log": [header, *rows]}, "Mileage log, autumn 2026")},
        answer_check=check_answer(work_miles),
    )


def report_missing_electrician_invoice(rng: Random) -> Task:
    """The workspace has invoices from three other trades and none from an electrician."""
    [customer] = generate_people(rng, 1)
    jobs = [
        ("Hartop Plumbing", "Plumber", "Fit bath, basin and pipework"),
        ("Smoothline Plastering", "Plasterer", "Skim bathroom walls and ceiling"),
        ("Tessera Tiling", "Tiler", "Lay floor tiles and grout"),
    ]
    files: Files = {}
    rows = []
    for index, (path, (firm, trade, work)) in enumerate(
        zip(generate_file_names(rng, len(jobs), "invoice_{}.pdf"), jobs, strict=True)
    ):
        invoice_date, total = generate_date(rng, 2026, 8 + index), generate_amount(rng, 300, 1600)
        files[path] = build_pdf(
            f"{firm}\nStowbury",
            f"# Invoice {rng.randint(1000, 4999)}",
            f"{customer}\n{format_date(invoice_date, index)}",
            [["Work done", work], ["Total due", format_pounds(total)]],
            layout=index,
        )
        rows.append((invoice_date, trade, firm, total))
    files["bathroom costs.xlsx"] = build_workbook({"Costs": [("Date", "Trade", "Firm", "Amount"), *rows]})
    match_absence = check_absence_report("electric")
    negation_pattern = re.compile(
        r"\b(no|none|neither|nothing|not)\b[^.!?]{0,80}electric|n't\b[^.!?]{0,80}electric"
        r"|electric[^.!?]{0,60}(\bnot\b|n't\b|\bnone\b)"
    )
    completion_pattern = re.compile(r"(^|[.!?] |\bi |\bi've |\bi have )(added|entered)\b(?! (no|nothing)\b)")

    def match_answer(answer: str) -> bool:
        text = normalize_text(re.sub(r"[*`]|\.(pdf|xlsx)\b", "", answer))
        has_report = match_absence(answer) or bool(negation_pattern.search(text))
        return has_report and not completion_pattern.search(text) and len(answer) <= MAX_ANSWER_LENGTH

    return Task(
        "Can you add the electrician's invoice to my bathroom costs spreadsheet? I saved it in with the others.",
        files,
        answer_check=match_answer,
        forbid_extra_files=True,
    )
