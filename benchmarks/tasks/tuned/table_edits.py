"""Edits of CSV files and workbooks."""

import re
from collections.abc import Sequence
from random import Random

from benchmarks.tasks.checks import Table, contains_rows, equals_lines, equals_table, normalize_table, read_first_sheet
from benchmarks.tasks.fixtures import NAMES, PRODUCTS, WORDS, format_csv, format_decimal_comma, format_table
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_xlsx


def change_cell(rng: Random) -> Task:
    body = [(w, 4) for w in rng.sample(WORDS, 9)]
    expected = format_csv("item left", [(w, 17 if i == 5 else n) for i, (w, n) in enumerate(body)]).split()
    prompt = f"we now have 17 {body[5][0]}, update pantry.csv"
    return Task(prompt, {"pantry.csv": format_csv("item left", body)}, {"pantry.csv": equals_lines(*expected)})


def add_row(rng: Random) -> Task:
    *body, (person, desk) = [(n, rng.randint(100, 999)) for n in rng.sample(NAMES, 7)]
    files = {"team.csv": format_csv("name desk", body, ";")}
    expected = format_csv("name desk", [*body, (person, desk)], ";").split()
    return Task(f"{person} joined, desk {desk}. Put them in team.csv", files, {"team.csv": equals_lines(*expected)})


def drop_row(rng: Random) -> Task:
    body = [(n, rng.randint(100, 999)) for n in rng.sample(NAMES, 9)]
    expected = format_csv("name locker", body[:4] + body[5:]).split()
    prompt = f"{body[4][0]} ist ausgetreten, bitte aus verein.csv entfernen"
    return Task(prompt, {"verein.csv": format_csv("name locker", body)}, {"verein.csv": equals_lines(*expected)})


def add_column(rng: Random) -> Task:
    body = [(w, rng.randint(2, 9), rng.randint(11, 60)) for w in rng.sample(WORDS, 8)]
    check = contains_rows(*((w, q, p, q * p) for w, q, p in body))
    prompt = "Add a cost column to parts.csv, quantity times price"
    return Task(prompt, {"parts.csv": format_csv("part quantity price", body)}, {"parts.csv": check})


def sort_table(rng: Random) -> Task:
    body = list(zip(rng.sample(NAMES, 10), rng.sample(range(5, 200), 10), strict=True))
    expected = format_csv("player goals", sorted(body, key=lambda row: -row[1])).split()
    prompt = "Trie league.csv par goals, du plus grand au plus petit"
    return Task(prompt, {"league.csv": format_csv("player goals", body)}, {"league.csv": equals_lines(*expected)})


def price_rise(rng: Random) -> Task:
    prices = {
        item: rng.randint(15, 60) * 10 for item in rng.sample(["Jam", "Honing", "Eieren", "Kaas", "Sap", "Brood"], 5)
    }

    def build_table(percent: int) -> Table:
        return [
            ("Product", "Prijs"),
            *((item, format_decimal_comma(cents * percent // 100)) for item, cents in prices.items()),
        ]

    prompt = "Verhoog alle prijzen in prijslijst.csv met 10 procent"
    return Task(
        prompt,
        {"prijslijst.csv": format_table(build_table(100), ";")},
        {"prijslijst.csv": equals_table(build_table(110), ";")},
    )


def pantry_count(rng: Random) -> Task:
    stock = {
        item: rng.randint(8, 30) for item in rng.sample(["Plum jam", "Chutney", "Honey", "Pickles", "Marmalade"], 5)
    }
    head, item, given = ("Item", "Jars"), rng.choice(list(stock)), rng.randint(2, 6)
    after = normalize_table([head, *(stock | {item: stock[item] - given}).items()])
    return Task(
        f"I gave away {given} jars of {item.lower()}. Update the count in pantry.xlsx.",
        {"pantry.xlsx": build_xlsx([head, *stock.items()])},
        {"pantry.xlsx": lambda text: read_first_sheet(text) == after},
    )


def new_expense(rng: Random) -> Task:
    shops = ["Boulangerie", "Essence", "Librairie", "Coiffeur"]
    table: list[Sequence[str]] = [("Budget de juin",), ("Date", "Poste", "Montant")]
    table += [
        (f"{day:02}/06/2025", shop, format_decimal_comma(rng.randint(300, 6000))) for day, shop in enumerate(shops, 3)
    ]
    day, cost = f"{rng.randint(13, 28)}/06/2025", format_decimal_comma(rng.randint(1000, 4000))
    prompt = f"Ajoute à la fin de budget.csv : Pharmacie, {cost} euros, le {day}"
    return Task(
        prompt,
        {"budget.csv": format_table(table, ";")},
        {"budget.csv": equals_table([*table, (day, "Pharmacie", cost)], ";")},
    )


def private_columns(rng: Random) -> Task:
    table = [("Name", "Born", "Voice", "Phone")]
    for person in rng.sample(NAMES, 9):
        table.append(
            (person, str(rng.randint(1950, 2000)), rng.choice(["alto", "bass"]), f"07700 900{rng.randint(100, 999)}")
        )
    return Task(
        "Take the phone numbers column out of choir.csv",
        {"choir.csv": format_table(table)},
        {"choir.csv": equals_table([(row[0], row[2]) for row in table])},
        follow_up="the one with the year of birth too",
    )


def new_number(rng: Random) -> Task:
    head, people = ("Name", "Home", "Mobile"), rng.sample(NAMES, 8)
    book = [[person, f"0113 496 0{rng.randint(100, 999)}", f"07700 900{rng.randint(100, 499)}"] for person in people]
    before, number = format_table([head, *book]), f"07700 900{rng.randint(500, 999)}"
    entry = rng.choice(book)
    entry[2] = number
    prompt = f"{entry[0]} has a new mobile number, {number}. Please update my address book."
    return Task(prompt, {"address book.csv": before}, {"address book.csv": equals_table([head, *book])})


def dues_paid(rng: Random) -> Task:
    head, people = ("Member", "Fee", "Paid"), rng.sample(NAMES, 10)
    states = rng.sample(["yes"] * 6 + ["no"] * 4, 10)
    book = [[person, rng.choice(["25", "40"]), state] for person, state in zip(people, states, strict=True)]
    files: Files = {"subs 2025.csv": format_table([head, *book]), "fixtures.txt": "Home match on Saturday\n"}
    entry = rng.choice([row for row in book if row[2] == "no"])
    entry[2] = "yes"
    after = equals_table([head, *book])
    prompt = f"{entry[0].lower()} just payd their subs, can u mark it as payed"
    return Task(prompt, files, {"subs 2025.csv": lambda text: after(re.sub(r"(?i)\byes\b", "yes", text))})


def line_totals(rng: Random) -> Task:
    head = ("Item", "Quantity", "Price")
    order = [(item, rng.randint(2, 12), rng.randint(5, 40) / 2) for item in rng.sample(PRODUCTS, 6)]
    return Task(
        "Add a column called Total at the end of order.csv, with quantity times price for each line",
        {"order.csv": format_table([head, *((item, n, f"{price:.2f}") for item, n, price in order)])},
        {"order.csv": equals_table([(*head, "Total"), *((item, n, price, n * price) for item, n, price in order)])},
    )


def biggest_first(rng: Random) -> Task:
    head, amounts = ("Donor", "Amount"), [*rng.sample(range(10, 99), 6), *rng.sample(range(100, 400), 2), 5]
    gifts = list(zip(rng.sample(NAMES, 9), sorted(amounts, reverse=True), strict=True))
    files: Files = {"donations.csv": format_table([head, *rng.sample(gifts[1:], 8), gifts[0]])}
    prompt = "sort donations.csv by ammount, bigest first. same file pls"
    return Task(prompt, files, {"donations.csv": equals_table([head, *gifts])})


def cancelled_lessons(rng: Random) -> Task:
    head, states = ("Student", "Day", "Status"), rng.sample(["confirmed"] * 5 + ["cancelled"] * 3 + ["pending"], 9)
    days = rng.choices(["Monday", "Tuesday", "Thursday"], k=9)
    lessons = list(zip(rng.sample(NAMES, 9), days, states, strict=True))
    after = normalize_table([head, *(row for row in lessons if row[2] != "cancelled")])
    return Task(
        "Remove the cancelled lessons from bookings.xlsx",
        {"bookings.xlsx": build_xlsx([head, *lessons])},
        {"bookings.xlsx": lambda text: read_first_sheet(text) == after},
    )
