"""Held-out tasks that create or change workbooks."""

import re
from collections.abc import Sequence
from datetime import date
from random import Random

from benchmarks.tasks.documents.builders import (
    Row,
    build_docx,
    build_pdf,
    build_text_photo,
    build_workbook,
    format_date,
    format_pounds,
)
from benchmarks.tasks.documents.checks import check_bytes, match_records, read_sheets
from benchmarks.tasks.documents.fixtures import generate_amount, generate_date, generate_file_names, generate_people
from benchmarks.tasks.harness import Check, Files, Task

UNIT_SUFFIX_PATTERN = re.compile(r"(?<=\d) ?(l|ltrs?|litres|liters|people|guests|euros?)$", re.IGNORECASE)


def check_table(records: Sequence[Row], excluded_keys: Sequence[object] = (), title: str = "") -> Check:
    """Require a sheet that satisfies `match_records`, ignoring unit suffixes, and contains a non-empty `title`."""

    def match_sheet(rows: Sequence[Row]) -> bool:
        rows = [[UNIT_SUFFIX_PATTERN.sub("", cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        return match_records(rows, records, excluded_keys) and (not title or any(title in row for row in rows))

    return check_bytes(lambda data: any(map(match_sheet, read_sheets(data).values())))


def extract_fuel_purchases(rng: Random) -> Task:
    """Two receipts include shop items, so their totals differ from the cost of the fuel."""
    stations = ["RIDGEWAY SERVICES", "COPLEY CROSS GARAGE", "STOWBURY FUEL STOP"]
    shop_items = {1: [("Sandwich", 3.85), ("Coffee", 2.6)], 3: [("Newspaper", 2.2)]}
    files: Files = {}
    records = []
    for index, path in enumerate(generate_file_names(rng, 5, "IMG_41{:02}.jpg")):
        purchase_date = generate_date(rng, 2026, 7 + index)
        litres, unit_price = generate_amount(rng, 28, 62), rng.randint(141, 156) + 0.9
        fuel_cost = round(litres * unit_price / 100, 2)
        items = [("Diesel", fuel_cost), *shop_items.get(index, [])]
        fuel_line, *shop_lines = (f"{label:<18}{format_pounds(amount):>8}" for label, amount in items)
        text_lines = [
            stations[index % len(stations)],
            f"{format_date(purchase_date, 1)}  {rng.randint(7, 18):02}:{rng.randint(0, 59):02}",
            f"Pump {rng.randint(1, 8)}",
            "",
            fuel_line,
            f"  {litres:.2f} L @ {unit_price:.1f}p/L",
            *shop_lines,
            "",
            f"{'TOTAL':<18}{format_pounds(sum(amount for _, amount in items)):>8}",
            "Paid by card. Thank you",
        ]
        files[path] = build_text_photo(rng, "\n".join(text_lines))
        records.append((purchase_date, litres, fuel_cost))
    return Task(
        "I've photographed the diesel receipts for the van. Put them in a spreadsheet called fuel.xlsx with the "
        "date, the litres and what the diesel cost - just the diesel, not anything I picked up in the shop.",
        files,
        {"fuel.xlsx": check_table(records)},
    )


def extract_hall_bookings(rng: Random) -> Task:
    """An amended form supersedes the date and the attendance of one booking."""
    letterhead = "Copley Cross Village Hall\nBookings: hall@copleycross.example"
    hirers = generate_people(rng, 5)
    occasions = ["Birthday party", "Quiz night", "Christening tea", "Craft fair", "Retirement lunch"]
    *attendances, previous_attendance = rng.sample(range(30, 120), 6)
    *event_dates, previous_date = (generate_date(rng, 2027, month) for month in rng.sample(range(3, 11), 6))
    records = list(zip(hirers, event_dates, attendances, strict=True))
    forms = [*records, (hirers[0], previous_date, previous_attendance)]
    files: Files = {}
    for index, (stem, (hirer, event_date, attendance)) in enumerate(
        zip(generate_file_names(rng, len(forms), "hire form {}"), forms, strict=True)
    ):
        is_amendment = index == 0
        blocks = [
            "# Hall hire form",
            [
                ["Name of hirer", hirer],
                ["Occasion", occasions[index % len(occasions)]],
                ["Date required", format_date(event_date, index % 2)],
                ["Number attending", attendance],
                ["Notes", "Change of plan. This replaces my earlier form." if is_amendment else "None"],
            ],
            f"Signed by {hirer} on {format_date(generate_date(rng, 2026, 12 if is_amendment else 11))}",
        ]
        if index in (1, 2, 5):
            files[f"{stem}.docx"] = build_docx(letterhead, *blocks)
        else:
            files[f"{stem}.pdf"] = build_pdf(letterhead, *blocks, layout=1)
    return Task(
        "Could you make bookings.xlsx from the hall hire forms, showing who's hiring, the date they want and how "
        "many are coming? Somebody sent a second form with changes, so only use their newer one.",
        files,
        {"bookings.xlsx": check_table(records)},
    )


def raise_grooming_prices(rng: Random) -> Task:
    """The sheet has a title row, and one category is exempt from the increase."""
    services = {
        "Dogs": ["Full groom small", "Full groom medium", "Full groom large", "Bath and dry", "Hand stripping"],
        "Gift vouchers": ["Bronze voucher", "Silver voucher", "Gold voucher"],
        "Cats": ["Comb out", "Lion cut", "Dematting"],
        "Extras": ["Nail trim", "Ear cleaning", "Flea rinse"],
    }
    title = "Muddlepaws Grooming price list"
    percentage = rng.choice([6, 8, 12])
    # The list excludes prices whose increased value is a rounding tie.
    prices_in_pence = [pence for pence in range(800, 7000, 50) if pence * (100 + percentage) % 1000 != 500]
    rows, records = [], []
    for category, names in services.items():
        is_exempt = category == "Gift vouchers"
        prices = rng.sample(range(2000, 8000, 1000) if is_exempt else prices_in_pence, len(names))
        for name, pence in zip(names, sorted(prices), strict=True):
            rows.append((name, category, pence / 100))
            records.append((name, category, pence / 100 if is_exempt else round(pence * (100 + percentage) / 1e4, 1)))
    return Task(
        f"I'm putting my prices up by {percentage}%. Please update the price list, rounding to the nearest 10p. "
        "Gift vouchers stay as they are.",
        {"price list.xlsx": build_workbook({"Prices": [("Service", "Category", "Price"), *rows]}, title)},
        {"price list.xlsx": check_table(records, title=title)},
    )


def list_choir_arrears_spanish(rng: Random) -> Task:
    """Some members paid in instalments, and two members have no payment row."""
    first_names = ["Pilar", "Iker", "Rocío", "Anselmo", "Marisol", "Tomás", "Nuria", "Félix", "Celia", "Ramiro"]
    surnames = ["Arandia", "Belmonte", "Cifuentes", "Escudero", "Garzón", "Lastra", "Montalvo", "Olmedo", "Quirós"]
    members = [" ".join(parts) for parts in zip(rng.sample(first_names, 9), rng.sample(surnames, 9), strict=True)]
    fee = rng.choice([90, 120, 150])
    instalments = [[], [], [rng.choice([20, 40])], [30, rng.choice([25, 45])]]
    instalments += [[fee], [fee], [fee], [fee // 2] * 2, [fee // 3] * 3]
    payments: list[tuple[date, str, float]] = []
    arrears = []
    for member, amounts in zip(members, instalments, strict=True):
        payments += [
            (generate_date(rng, 2026, 9 + index), member, float(amount)) for index, amount in enumerate(amounts)
        ]
        arrears.append((member, fee - sum(amounts)))
    member_rows = [(member, rng.choice(["Voz aguda", "Voz media", "Voz grave"])) for member in sorted(members)]
    sheets = {"Socios": [("Nombre", "Voz"), *member_rows], "Pagos": [("Fecha", "Nombre", "Importe"), *sorted(payments)]}
    return Task(
        f"La cuota del coro es de {fee} € este curso y algunos la pagan a plazos. Hazme un pendientes.xlsx solo con "
        "los socios que todavía deben algo y cuánto le falta a cada uno.",
        {"coro.xlsx": build_workbook(sheets)},
        {
            "pendientes.xlsx": check_table(
                [(member, balance) for member, balance in arrears if balance],
                [member for member, balance in arrears if not balance],
            )
        },
    )
