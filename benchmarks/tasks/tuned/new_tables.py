"""Tasks that create CSV files and workbooks."""

import json
from random import Random

from benchmarks.tasks.checks import (
    contains_rows,
    contains_values,
    contains_zip_text,
    equals_unordered_table,
    normalize_table,
    read_first_sheet,
)
from benchmarks.tasks.fixtures import NAMES, WORDS, format_csv, format_table, generate_company_names
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_pdf, build_xlsx


def totals_by_category(rng: Random) -> Task:
    spent = [(rng.choice(["food", "rent", "travel"]), rng.randint(5, 90)) for _ in range(80)]
    totals = [(kind, sum(a for k, a in spent if k == kind)) for kind in ("food", "rent", "travel")]
    files: Files = {"budget.xlsx": build_xlsx([["Household budget"], [], ["Category", "Amount"], *spent])}
    return Task(
        "Add up budget.xlsx by category and save that as totals.csv", files, {"totals.csv": contains_rows(*totals)}
    )


def make_workbook(rng: Random) -> Task:
    stock = {w: rng.randint(100, 999) for w in rng.sample(WORDS, 10)}
    table = "item,count\n" + "".join(f"{w},{n}\n" for w, n in stock.items())
    check = contains_zip_text(*stock, *stock.values(), part="workbook.xml")
    return Task("Turn stock.csv into an Excel file, stock.xlsx", {"stock.csv": table}, {"stock.xlsx": check})


def merge_tables(rng: Random) -> Task:
    pairs = [(n, rng.randint(100, 999)) for n in rng.sample(NAMES, 12)]
    files: Files = {
        name: "name,points\n" + "".join(f"{n},{p}\n" for n, p in part)
        for name, part in (("may.csv", pairs[:6]), ("june.csv", pairs[6:]))
    }
    return Task(
        "Merge may.csv and june.csv into both.csv",
        files,
        {"both.csv": lambda t: contains_rows(*pairs)(t) and t.count("points") == 1},
    )


def sheet_to_csv(rng: Random) -> Task:
    codes = [(w, f"0{rng.randint(1000, 9999)}") for w in rng.sample(WORDS, 8)]
    return Task(
        "I need towns.xlsx as towns.csv",
        {"towns.xlsx": build_xlsx([["Town", "Postcode"], *codes])},
        {"towns.csv": contains_rows(*codes)},
    )


def filter_rows(rng: Random) -> Task:
    due = dict(zip(rng.sample(NAMES, 10), ["paid", "open"] * 5, strict=True))
    table = "client,status\n" + "".join(f"{n},{s}\n" for n, s in due.items())
    check = contains_values(*(n for n in due if due[n] == "open"), excluded=tuple(n for n in due if due[n] == "paid"))
    return Task("Save the open ones from bills.csv to open.csv", {"bills.csv": table}, {"open.csv": check})


def json_to_table(rng: Random) -> Task:
    people = [{"name": n, "desk": rng.randint(100, 999)} for n in rng.sample(NAMES, 12)]
    check = contains_rows(*((p["name"], p["desk"]) for p in people))
    return Task("convert desks.json to csv", {"desks.json": json.dumps(people)}, {"desks.csv": check})


def split_table(rng: Random) -> Task:
    body = [(n, ("east", "west")[i % 2]) for i, n in enumerate(rng.sample(NAMES, 10))]
    changes = {
        f"{side}.csv": contains_values(
            *(n for n, s in body if s == side), excluded=tuple(n for n, s in body if s != side)
        )
        for side in ("east", "west")
    }
    return Task(
        "Split reps.csv into one csv per area, named after it", {"reps.csv": format_csv("rep area", body)}, changes
    )


def documents_to_table(rng: Random) -> Task:
    bills = [(n, rng.randint(100, 999)) for n in rng.sample(NAMES, 6)]
    files = {f"bills/b{i}.pdf": build_pdf(f"Client: {n}", f"Amount: {a}") for i, (n, a) in enumerate(bills)}
    return Task(
        "Make overview.csv with the client and amount of each bill", files, {"overview.csv": contains_rows(*bills)}
    )


def follow_up_group(rng: Random) -> Task:
    body = [(rng.choice(["Oslo", "Lima"]), rng.choice(["tea", "jam"]), rng.randint(5, 90)) for _ in range(50)]
    check = contains_rows(*((ware, sum(n for _, w, n in body if w == ware)) for ware in ("tea", "jam")))
    files = {"sold.csv": format_csv("shop ware units", body)}
    return Task("units per shop from sold.csv, into out.csv", files, {"out.csv": check}, follow_up="no, per ware")


def receipt_table(rng: Random) -> Task:
    spent = dict(zip((w.title() for w in rng.sample(WORDS, 5)), rng.sample(range(21, 99), 5), strict=True))
    files: Files = {
        f"Receipts/receipt{i}.pdf": build_pdf(f"Shop: {shop}", f"Total: {total}.00", "Cash given: 100.00")
        for i, (shop, total) in enumerate(spent.items(), 1)
    }
    check = contains_rows(*spent.items())
    prompt = "Make claim.csv, next to the Receipts folder, with the shop and the total from each receipt"
    return Task(prompt, files, {"claim.csv": check})


def into_excel(rng: Random) -> Task:
    trips = [
        (client, rng.choice(["Leeds", "York", "Hull"]), rng.randint(8, 140))
        for client in generate_company_names(rng, 7)
    ]
    table = [("Client", "Town", "Miles"), *trips]
    return Task(
        "my acountant wants the milage table as an excell file, save a copy as trips.xlsx",
        {
            "mileage.csv": format_table(table),
            "postage.csv": format_table([("Item", "Cost"), ("Stamps", rng.randint(5, 30))]),
        },
        {"trips.xlsx": lambda text: read_first_sheet(text) == normalize_table(table)},
    )


def merge_takings(rng: Random) -> Task:
    head = ("Date", "Cash", "Card")
    months = {
        name: [(f"2025-{m:02}-{day:02}", rng.randint(40, 300), rng.randint(90, 600)) for day in (3, 10, 17, 24)]
        for m, name in enumerate(["january.csv", "february.csv", "march.csv", "april.csv"], 1)
    }
    return Task(
        "Combine january.csv, february.csv and march.csv into one new table, quarter.csv, with the heading only once",
        {name: format_table([head, *body]) for name, body in months.items()},
        {
            "quarter.csv": equals_unordered_table(
                [head, *months["january.csv"], *months["february.csv"], *months["march.csv"]]
            )
        },
    )
