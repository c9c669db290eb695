"""Questions about tables."""

import json
from random import Random

from benchmarks.tasks.checks import contains_number, contains_values, names_only, selects_option
from benchmarks.tasks.fixtures import (
    NAMES,
    PRODUCTS,
    WORDS,
    format_csv,
    format_decimal_comma,
    format_table,
    generate_company_names,
)
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_xlsx


def column_total(rng: Random) -> Task:
    amounts = [rng.randint(3, 400) for _ in range(60)]
    table = "item,amount\n" + "".join(f"{rng.choice(WORDS)},{a}\n" for a in amounts)
    prompt = "What is the total of the amount column in expenses.csv?"
    return Task(prompt, {"expenses.csv": table}, answer_check=contains_values(sum(amounts)))


def spreadsheet_export(rng: Random) -> Task:
    sales = dict(zip(rng.sample(NAMES, 12), rng.sample(range(100, 2000), 12), strict=True))
    table = "name;sales\r\n" + "".join(f"{n};{s},50\r\n" for n, s in sales.items())
    best, second = sorted(sales, key=sales.__getitem__, reverse=True)[:2]
    files: Files = {"sales.csv": table.encode("utf-8-sig")}
    return Task(
        "Who has the highest sales in sales.csv?", files, answer_check=contains_values(best, excluded=(second,))
    )


def json_field(rng: Random) -> Task:
    users = [
        {"name": n, "extension": e} for n, e in zip(rng.sample(NAMES, 6), rng.sample(range(200, 999), 6), strict=True)
    ]
    prompt = f"Look in users.json and tell me {users[3]['name']}'s extension"
    check = contains_values(users[3]["extension"], excluded=(users[0]["extension"],))
    return Task(prompt, {"users.json": json.dumps(users, indent=1)}, answer_check=check)


def who_has_not_paid(rng: Random) -> Task:
    members = rng.sample(NAMES, 14)
    files: Files = {
        "members.csv": "Name;Joined\r\n" + "".join(f"{n};2021\r\n" for n in sorted(members)),
        "payments.csv": "payer,amount\n" + "".join(f"{n},30\n" for n in members[2:]),
    }
    prompt = "Who in members.csv is missing from payments.csv? Just the names."
    return Task(prompt, files, answer_check=contains_values(*members[:2], excluded=tuple(members[2:])))


def sloppy_cheapest(rng: Random) -> Task:
    cost = dict(zip(rng.sample(WORDS, 10), rng.sample(range(40, 400), 10), strict=True))
    table = "Hotel\tPrice\n" + "".join(f"{h}\t${p}.00\n" for h, p in cost.items())
    first, second = sorted(cost, key=cost.__getitem__)[:2]
    return Task(
        "cheapest one in hotels.tsv??", {"hotels.tsv": table}, answer_check=contains_values(first, excluded=(second,))
    )


def count_rows(rng: Random) -> Task:
    amounts = [rng.randint(1, 500) for _ in range(70)]
    table = "id;value\n" + "".join(f"A{i};{a}\n" for i, a in enumerate(amounts))
    return Task(
        "How many orders in orders.csv are worth more than 250?",
        {"orders.csv": table},
        answer_check=contains_values(sum(a > 250 for a in amounts)),
    )


def sloppy_average(rng: Random) -> Task:
    marks = [rng.randint(1, 20) * 10 for _ in range(10)]
    table = "Pupil,Mark\n" + "".join(f"{n},{m}\n" for n, m in zip(NAMES, marks, strict=False))
    return Task(
        "whats the avg mark in grades",
        {"grades.csv": table},
        answer_check=contains_values(sum(marks) // 10),
        forbid_extra_files=True,
    )


def german_total(rng: Random) -> Task:
    cents = [rng.randint(1, 40) * 100 + 50 for _ in range(12)]
    body = "".join(f"{rng.choice(WORDS)};{c // 100},{c % 100}\r\n" for c in cents)
    table = f"Ausgaben März\r\n\r\nPosten;Betrag\r\n{body}Summe;{sum(cents) // 100},00\r\n".encode("cp1252")
    return Task(
        "Wie viel habe ich laut ausgaben.csv ausgegeben?",
        {"ausgaben.csv": table},
        answer_check=contains_values(sum(cents) // 100),
    )


def follow_up_question(rng: Random) -> Task:
    ages = dict(zip(rng.sample(NAMES, 9), rng.sample(range(20, 90), 9), strict=True))
    table = "name,age\n" + "".join(f"{n},{a}\n" for n, a in ages.items())
    check = contains_values(max(ages, key=ages.__getitem__), min(ages, key=ages.__getitem__))
    return Task(
        "Who is the oldest in club.csv?", {"club.csv": table}, answer_check=check, follow_up="and the youngest?"
    )


def conditional_sum(rng: Random) -> Task:
    sold = [(rng.choice(["North", "South"]), rng.randint(10, 99)) for _ in range(40)]
    files: Files = {"q3.xlsx": build_xlsx([["Region", "Units"], *sold])}
    return Task(
        "How many units did the north sell? q3.xlsx",
        files,
        answer_check=contains_values(sum(u for g, u in sold if g == "North")),
    )


def commonest(rng: Random) -> Task:
    top, *rest = rng.sample(WORDS, 4)
    votes = rng.sample([top] * 19 + rest * 13, 58)
    files = {"poll.xlsx": build_xlsx([["Voter", "Choice"], *enumerate(votes, 100)])}
    return Task("which choice got the most votes in poll.xlsx", files, answer_check=contains_values(top))


def month_sum(rng: Random) -> Task:
    body = [(f"{rng.randint(13, 28)}/0{rng.randint(1, 6)}/2026", rng.randint(5, 300)) for _ in range(60)]
    check = contains_values(sum(amount for day, amount in body if "/03/" in day))
    return Task(
        "How much went out in March? see card.csv", {"card.csv": format_csv("Date Amount", body)}, answer_check=check
    )


def top_group(rng: Random) -> Task:
    first, second, third = rng.sample(NAMES, 3)
    body = rng.sample([(first, 60)] * 9 + [(second, 200), (second, 90)] + [(third, 20)] * 14, 25)
    prompt = "¿Qué cliente gastó más en total según ventas.csv?"
    return Task(prompt, {"ventas.csv": format_csv("cliente importe", body)}, answer_check=contains_values(first))


def table_lookup(rng: Random) -> Task:
    body = list(zip(NAMES, rng.sample(range(2000, 9999), 16), strict=True))
    person, number = rng.choice(body[4:])
    files = {"people.xlsx": build_xlsx([["Name", "Badge"], *((f"{n} Berg", b) for n, b in body)])}
    return Task(
        f"whats {person.lower()}s badge nr", files, answer_check=contains_values(number), forbid_extra_files=True
    )


def across_tables(rng: Random) -> Task:
    prices = {w: rng.randint(2, 30) for w in rng.sample(WORDS, 8)}
    order = [(w, rng.randint(2, 9)) for w in rng.sample(list(prices), 5)]
    files = {
        "prices.csv": format_csv("product price", list(prices.items())),
        "basket.csv": format_csv("product qty", order),
    }
    check = contains_values(sum(prices[w] * n for w, n in order))
    return Task(
        "What will basket.csv cost me at the prices in prices.csv?", files, answer_check=check, forbid_extra_files=True
    )


def blanks(rng: Random) -> Task:
    people = rng.sample(NAMES, 12)
    body = [(n, "" if i in (4, 9) else f"555-01{i:02}") for i, n in enumerate(people)]
    check = contains_values(people[4], people[9], excluded=tuple(people[:4]))
    return Task(
        "Who has no phone in parents.csv?", {"parents.csv": format_csv("parent phone", body)}, answer_check=check
    )


def silent_guest(rng: Random) -> Task:
    guests = rng.sample(NAMES, 9)
    silent, *replied = rng.sample(guests, 9)
    files: Files = {
        "invited.txt": "\n".join(guests) + "\n",
        "replies.csv": format_table([("Name", "Coming"), *((n, rng.choice(["yes", "no"])) for n in replied)]),
    }
    return Task(
        "Who did I invite that hasn't replied yet?",
        files,
        answer_check=names_only(silent, replied),
        forbid_extra_files=True,
    )


def meter_usage(rng: Random) -> Task:
    readings = [rng.randint(4000, 8000) * 100 + 50]
    for used in rng.sample(range(150, 300), 6):
        readings.append(readings[-1] + used * 100)
    body = [(f"01.{month:02}.2025", format_decimal_comma(value)) for month, value in enumerate(readings, 1)]
    table = format_table([("Stromzähler Wohnung",), (), ("Datum", "Zählerstand kWh"), *body], ";").encode("cp1252")
    prompt = "Wie viel Strom habe ich vom 1. Februar bis zum 1. Mai verbraucht?"
    return Task(
        prompt,
        {"strom.csv": table},
        answer_check=contains_number((readings[4] - readings[1]) // 100),
        forbid_extra_files=True,
    )


def listed_twice(rng: Random) -> Task:
    twice, *others = rng.sample(NAMES, 13)
    people = rng.sample([twice, twice, *others], 14)
    files: Files = {"raffle.xlsx": build_xlsx([("Ticket", "Name"), *enumerate(people, 101)])}
    prompt = "I think I put someone on the raffle sheet twice. Who is it?"
    return Task(prompt, files, answer_check=names_only(twice, others), forbid_extra_files=True)


def still_owed(rng: Random) -> Task:
    states = rng.sample(["paid"] * 6 + ["unpaid"] * 3, 9)
    bills = list(
        zip(range(201, 210), generate_company_names(rng, 9), rng.sample(range(150, 900, 5), 9), states, strict=True)
    )
    owed = sum(amount for _, _, amount, state in bills if state == "unpaid")
    files: Files = {"invoices.xlsx": build_xlsx([("Number", "Client", "Amount", "Status"), *bills])}
    return Task(
        "How much is still unpaid in invoices.xlsx, in total?",
        files,
        answer_check=contains_values(owed),
        forbid_extra_files=True,
    )


def best_seller(rng: Random) -> Task:
    best, bulk, often = rng.sample(PRODUCTS, 3)
    sales = [(best, rng.randint(11, 15)) for _ in range(5)] + [(bulk, 30), (bulk, 4)]
    sales += [(often, rng.randint(1, 3)) for _ in range(9)]
    body = [(f"2025-04-{day:02}", *sale) for day, sale in enumerate(rng.sample(sales, 16), 1)]
    named, total = (
        selects_option(best, [bulk, often], "most|best|top|highest"),
        contains_number(sum(n for item, n in sales if item == best)),
    )
    return Task(
        "Which product in sales.csv did I sell the most units of?",
        {"sales.csv": format_table([("Date", "Product", "Units"), *body])},
        answer_check=lambda text: named(text) and total(text),
        follow_up="how many was that altogether?",
        forbid_extra_files=True,
    )


def class_average(rng: Random) -> Task:
    mean = rng.randint(68, 80)
    gaps = [1, 4, 7, 9, 15, -2, -3, -5, -8, -18]
    table = [("姓名", "分数"), *zip(rng.sample(NAMES, 10), (mean + gap for gap in rng.sample(gaps, 10)), strict=True)]
    return Task(
        "成绩.csv 里全班的平均分是多少？",
        {"成绩.csv": format_table(table)},
        answer_check=contains_number(mean),
        forbid_extra_files=True,
    )


def client_hours(rng: Random) -> Task:
    clients = generate_company_names(rng, 3)
    work = [(client, rng.randint(4, 8)) for client in rng.sample(clients * 8, 24)]
    log = "".join(f"2025-03-{day:02}  {client}  {hours}h\n" for day, (client, hours) in enumerate(work, 1))
    total = sum(hours for client, hours in work if client == clients[0])
    prompt = f"According to timesheet.log, how many hours have I worked for {clients[0]}?"
    return Task(prompt, {"timesheet.log": log}, answer_check=contains_number(total), forbid_extra_files=True)


def top_and_bottom(rng: Random) -> Task:
    marks = list(zip(rng.sample(NAMES, 12), [100, *rng.sample(range(35, 95), 10), 9], strict=True))
    top, *middle, bottom = (person for person, _ in marks)
    files: Files = {
        "biology test.csv": format_table([("Pupil", "Mark"), *rng.sample(marks, 12)]),
        "spelling test.csv": format_table(
            [("Pupil", "Mark"), *((person, rng.randint(5, 20)) for person in sorted(middle))]
        ),
    }
    both = contains_values(top, bottom, excluded=tuple(middle))
    return Task(
        "Who got the highest mark in the biology test?",
        files,
        answer_check=lambda text: both(text) and text.lower().find(top.lower()) < text.lower().rfind(bottom.lower()),
        follow_up="and the lowest?",
        forbid_extra_files=True,
    )
