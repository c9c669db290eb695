"""Tasks that transform or join workbooks."""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random

from benchmarks.tasks.documents.builders import build_csv, build_workbook, format_date
from benchmarks.tasks.documents.checks import (
    check_bytes,
    check_records,
    match_cell,
    match_records,
    normalize_text,
    read_sheets,
)
from benchmarks.tasks.documents.fixtures import generate_amount, generate_date, generate_people
from benchmarks.tasks.harness import Task


def look_up_order_prices(rng: Random) -> Task:
    products = [
        f"{name} {size}"
        for name in ("Shampoo", "Conditioner", "Developer", "Toner", "Hair oil")
        for size in ("100ml", "250ml", "500ml", "1L")
    ]
    codes = [f"SL-{number}" for number in rng.sample(range(1000, 9999), 21)]
    prices = {code: generate_amount(rng, 3, 30) for code in codes[:20]}
    descriptions = dict(zip(codes, [*products, "Foil roll"], strict=True))
    order = [
        (code, descriptions[code], rng.randint(2, 12))
        for code in rng.sample([*rng.sample(codes[:20], 8), codes[20]], 9)
    ]

    def build_price_list(year: int, factor: float) -> bytes:
        rows = [
            (descriptions[code], code, round(price * factor * 1.8, 2), round(price * factor, 2))
            for code, price in prices.items()
        ]
        return build_workbook(
            {"Prices": [("Product", "Item ref", "RRP", "Trade"), *rows]}, f"Salonline price list, from 1 January {year}"
        )

    current_path, previous_path = rng.sample(["pricelist.xlsx", "pricelist (1).xlsx"], 2)
    priced_records = [(*row, prices[row[0]]) for row in order if row[0] in prices]
    unpriced_records = [(*row, None) for row in order if row[0] not in prices]
    return Task(
        "Fill in the Unit price column in order.xlsx from Salonline's 2026 price list. I pay trade, not retail. "
        "If something's not on the 2026 list just leave its price empty.",
        {
            "order.xlsx": build_workbook(
                {"Order": [("Code", "Item", "Qty", "Unit price"), *order]}, "Stock order - March"
            ),
            current_path: build_price_list(2026, 1),
            previous_path: build_price_list(2025, 0.9),
        },
        {"order.xlsx": check_records(priced_records + unpriced_records)},
    )


def reconcile_bank_statement(rng: Random) -> Task:
    payees = ["Lumen Energy", "Pennywise Stores", "Inkwell Print", "Hall Hire", "Bramley Farm", "Pennant Insurance"]
    amounts = [value / 100 for value in rng.sample(range(900, 30000), 23)]
    payments = sorted((date(2026, 3, rng.randint(1, 27)), rng.choice(payees), amount) for amount in amounts[:22])
    unrecorded = rng.sample(payments, 3)
    recorded = [payment for payment in payments if payment not in unrecorded]
    statement = [
        (day + timedelta(rng.randint(0, 3)), f"CARD {payee.upper()}", f"{amount:.2f}", "")
        for day, payee, amount in payments
    ]
    statement += [
        (date(2026, 3, 16), "BGC COLLECTION TINS", "", "412.00"),
        (date(2026, 3, 24), "FPI TOWN GRANT", "", "750.00"),
    ]
    statement_rows = [(format_date(day, 1), *values) for day, *values in sorted(statement)]
    cash_book = [("Date", "Paid to", "Amount"), *recorded, (date(2026, 3, 30), "Window cleaner (cheque)", amounts[22])]

    def match_workbook(data: bytes) -> bool:
        def contains_amount(row: Sequence[object], amount: float) -> bool:
            return any(match_cell(value, amount) or match_cell(value, -amount) for value in row)

        excluded_amounts = [*(amount for *_, amount in recorded), amounts[22], 412, 750]
        for rows in read_sheets(data).values():
            rows = [row for row in rows if not any(match_cell(value, "total") for value in row)]
            has_expected = all(
                any(contains_amount(row, amount) and any(match_cell(value, payee) for value in row) for row in rows)
                for _, payee, amount in unrecorded
            )
            if has_expected and not any(contains_amount(row, amount) for row in rows for amount in excluded_amounts):
                return True
        return False

    return Task(
        "The cash book doesn't agree with the bank for March. Find the payments that went out of the bank but were "
        "never "
        "written in the cash book and list only those in missing.xlsx (date, who to, amount). The bank's dates can "
        "be a few "
        "days later than mine. Ignore money coming in.",
        {
            "cash book.xlsx": build_workbook(
                {"Payments": cash_book}, "Wexcombe Community Larder - payments, March 2026"
            ),
            "export_0331.csv": build_csv([("Posting date", "Narrative", "Debit", "Credit"), *statement_rows]),
        },
        {"missing.xlsx": check_bytes(match_workbook)},
    )


def filter_mileage_log(rng: Random) -> Task:
    start, end = date(2025, 4, 6), date(2026, 4, 5)
    boundary_dates = [start - timedelta(1), start, end, end + timedelta(1)]
    dates = sorted([*boundary_dates, *(date(2025, 1, 6) + timedelta(days) for days in rng.sample(range(540), 56))])
    rows, records, excluded_keys = [], [], []
    for index, trip_date in enumerate(dates):
        trip_type = (
            "Business" if trip_date in boundary_dates else rng.choice(["Business", "Business", "business", "Personal"])
        )
        key, miles = f"T{101 + index}", rng.randint(4, 140)
        cell = format_date(trip_date, 1) if index % 6 == 0 and trip_date.day > 12 else trip_date
        rows.append((key, cell, rng.choice(["Norbeck", "Eldersham", "Wexcombe", "Upper Wend"]), trip_type, miles))
        if start <= trip_date <= end and trip_type != "Personal":
            records.append((key, trip_date, miles))
        else:
            excluded_keys.append(key)
    return Task(
        "accountant wants my business trips for the tax year, 6 April 2025 to 5 April 2026 inclusive. Pull them out "
        "of the van "
        "log into mileage 25-26.xlsx with all the same columns. No personal trips, and don't touch the log itself",
        {
            "van log.xlsx": build_workbook(
                {"Log": [("Trip", "Date", "Destination", "Type", "Miles"), *rows]}, "Van mileage"
            )
        },
        {"mileage 25-26.xlsx": check_records(records, excluded_keys)},
    )


def deduplicate_supporters(rng: Random) -> Task:
    people = generate_people(rng, 14)
    phone_numbers = iter(f"01632 960{number}" for number in rng.sample(range(100, 999), 30))
    rows, records = [], []
    for index, person in enumerate([*people, people[0]]):
        email = f"{person.replace(' ', '.').lower()}@example.org" if index < 14 else "allotment42@example.net"
        phone_number = next(phone_numbers)
        rows.append((person, email, phone_number, generate_date(rng, 2026, rng.randint(1, 6))))
        records.append((email, phone_number))
        if index % 3 == 1:
            variant = [email.upper(), f"{email} ", email.capitalize()][index // 3 % 3]
            rows.append(
                (
                    f"{person[0]}. {person.split()[1]}",
                    variant,
                    next(phone_numbers),
                    generate_date(rng, 2024, rng.randint(7, 12)),
                )
            )
    rng.shuffle(rows)
    return Task(
        "People keep getting our newsletter twice. Make a cleaned copy of supporters.xlsx called supporters "
        "clean.xlsx with each "
        "email address only once (capitals and stray spaces don't make it a different address). Keep whichever row was "
        "updated most recently. Same name with a different email is a different person.",
        {"supporters.xlsx": build_workbook({"List": [("Name", "E-mail", "Phone", "Last updated"), *rows]})},
        {"supporters clean.xlsx": check_records(records)},
    )


def split_club_workbook(rng: Random) -> Task:
    clubs = ["Chess", "Drama", "Football"]
    choices = rng.sample(["Chess"] * 3 + ["Drama"] * 4 + ["Football"] * 5, 12) + rng.choices(clubs, k=4)
    rows = [
        (person, rng.choice(["5A", "5B", "6A"]), club, "No" if index in (2, 7, 13) else "Yes")
        for index, (person, club) in enumerate(zip(generate_people(rng, 16), choices, strict=True))
    ]
    members = {club: [row[:2] for row in rows if row[2:] == (club, "Yes")] for club in clubs}

    def match_workbook(data: bytes) -> bool:
        sheets = {normalize_text(name): table for name, table in read_sheets(data).items()}
        return match_records(sheets["summary"], [(club, len(members[club])) for club in clubs]) and all(
            match_records(sheets[club.lower()], members[club], [row[0] for row in rows if row[:2] not in members[club]])
            for club in clubs
        )

    return Task(
        "Can you turn the sign-up form responses into clubs.xlsx, with a tab for each club (Chess, Drama, Football) "
        "listing the "
        "children's names and classes, plus a tab called Summary with how many are in each club. Only children "
        "whose parents "
        "have given consent.",
        {
            "Form responses 1.csv": build_csv(
                [("Child's name", "Class", "Which club?", "Parental consent received"), *rows]
            )
        },
        {"clubs.xlsx": check_bytes(match_workbook)},
    )
