"""Held-out tasks on text files, tables and directories.

Do not read or tune on these tasks: run them for final figures only.
"""

import calendar
import re
from random import Random

from benchmarks.tasks.checks import contains_values, equals_content, equals_lines
from benchmarks.tasks.fixtures import NAMES, WORDS, generate_filler_files
from benchmarks.tasks.harness import Check, Files, Task
from benchmarks.tasks.samples import build_docx, build_pdf, build_xlsx


def reports_failure_or_reason(*reasons: str) -> Check:
    """Require an answer that is empty, contains a negation or matches one of `reasons`."""
    markers = "|".join([r"\b(no|not|cannot|unable|impossible|sorry|unfortunately|failed)\b", r"n['’]t\b", *reasons])
    return lambda answer: not answer.strip() or bool(re.search(markers, answer, re.I))


def sloppy_tick(rng: Random) -> Task:
    jobs = ["book the dentist", "return library books", "water the plants", "renew passport", "defrost freezer"]
    rng.shuffle(jobs)
    before = ["[x] take out the bins", *(f"[ ] {job}" for job in jobs)]
    after = [line.replace("[ ]", "[x]") if "passport" in line else line for line in before]
    return Task(
        "did the passport thing, tick it off in checklist.txt",
        {"checklist.txt": "\n".join(before) + "\n"},
        {"checklist.txt": lambda t: equals_lines(*after)(re.sub(r"\[[X✓✔]\]", "[x]", t))},
    )


def sloppy_compare(rng: Random) -> Task:
    old, new = (w.title() for w in rng.sample(WORDS, 2))
    text = ("You are invited!", "Saturday at three", "We meet at {} Hall.", "Bring a cake if you like.")
    files: Files = {
        name: build_docx(*(line.format(hall) for line in text))
        for name, hall in (("invite.docx", old), ("invite2.docx", new))
    }
    return Task(
        "ive got 2 invites here, wats different between them",
        files,
        answer_check=contains_values(old, new),
        forbid_extra_files=True,
    )


def sloppy_difference(rng: Random) -> Task:
    january, more = rng.randint(110, 160), rng.randint(41, 79)
    table = [["Month", "Water", "Electricity"], ["January", 22, january], ["February", 25, january + more]]
    files: Files = {"utilities.xlsx": build_xlsx([*table, ["March", 31, january - 9]])}
    return Task(
        "how much more was electric in feb vs jan (utilities sheet)",
        files,
        answer_check=contains_values(more),
        forbid_extra_files=True,
    )


def sloppy_addresses(rng: Random) -> Task:
    people = {n: f"{n.lower()}{rng.randint(1, 99)}@example.org" for n in rng.sample(NAMES, 7)}
    forms = ["{} - {} - can bring chairs", "{} ({}) maybe late", "{}, reach me at {} thanks"]
    text = "Street party\n" + "".join(rng.choice(forms).format(*person) + "\n" for person in people.items())
    return Task(
        "need just the email adresses out of signup.txt, stick em in mailing.txt thx",
        {"signup.txt": text},
        {"mailing.txt": lambda t: all(a in t for a in people.values()) and not re.search("chairs|late|thanks", t)},
    )


def dutch_mail(rng: Random) -> Task:
    code = rng.randint(310_000, 989_999)
    mail = (
        "From: winkel@example.org\r\nTo: klant@example.org\r\nSubject: Uw pakket ligt klaar\r\n"
        "Date: Mon, 03 Mar 2025 09:15:00 +0100\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n"
        f"Beste klant,\r\n\r\nBestelling 7741 ligt in de kluis. Open die met afhaalcode {code}.\r\n"
    )
    prompt = "Met welke code kan ik mijn pakket ophalen? Kijk even in bericht.eml"
    return Task(prompt, {"bericht.eml": mail}, answer_check=contains_values(code), forbid_extra_files=True)


def polish_distinct(rng: Random) -> Task:
    known = "Kraków Łódź Gdańsk Poznań Toruń Lublin Opole Radom Kielce Płock Sopot Zabrze Gliwice Tarnów Kalisz Elbląg"
    towns = rng.sample(known.split(), rng.randint(11, 16))
    homes = rng.sample(towns + rng.choices(towns, k=45 - len(towns)), 45)
    table = "Klient;Miasto\n" + "".join(f"{rng.choice(NAMES)} {rng.choice(WORDS).title()};{t}\n" for t in homes)
    prompt = "Z ilu różnych miast pochodzą klienci w klienci.csv?"
    return Task(prompt, {"klienci.csv": table}, answer_check=contains_values(len(towns)), forbid_extra_files=True)


def turkish_order(rng: Random) -> Task:
    prices = dict(
        zip(rng.sample(WORDS, 9), [*rng.sample(range(100, 900), 5), *rng.sample(range(11, 99), 4)], strict=True)
    )
    expected = [(w, str(prices[w])) for w in sorted(prices, key=prices.__getitem__)]
    return Task(
        "urunler.csv tablosunu fiyata göre ucuzdan pahalıya sırala ve sirali.csv olarak kaydet",
        {"urunler.csv": "urun,fiyat\n" + "".join(f"{w},{p}\n" for w, p in prices.items())},
        {"sirali.csv": lambda t: re.findall(rf"({'|'.join(prices)})\W+(\d+)", t) == expected},
    )


def chinese_flatten(rng: Random) -> Task:
    task = Task("把 trip 下面各个子文件夹里的照片都直接移到 trip 文件夹里", {"备忘.txt": "带护照\n"})
    for i, word in enumerate(rng.sample(WORDS, 6)):
        name = f"trip/day{i % 3 + 1}/{word}.jpg"
        task.files[name] = word
        task.changes |= {name: None, f"trip/{word}.jpg": equals_content(word)}
    return task


def follow_up_stock(rng: Random) -> Task:
    jars = dict(zip(["plum", "apricot", "cherry", "quince", "fig"], rng.sample(range(14, 60), 5), strict=True))
    expected = [(jam, str(n - 3 * (jam == "cherry"))) for jam, n in jars.items()]
    return Task(
        "How many jars of cherry jam are left, going by cellar.csv?",
        {"cellar.csv": "jam,jars\n" + "".join(f"{jam},{n}\n" for jam, n in jars.items())},
        {"cellar.csv": lambda t: "jars" in t and re.findall(r"([a-z]+)\W+(\d+)(?:\.0)?", t) == expected},
        contains_values(jars["cherry"]),
        follow_up="I've just given three of them away, please update the file",
    )


def follow_up_wrong_one(rng: Random) -> Task:
    first, second, third = (f"{w}.pdf" for w in rng.sample(WORDS, 3))
    files: Files = {name: build_pdf(name) for name in (first, second, third)}
    return Task(
        f"{first} is signed now, so it can go in Signed",
        files | {"Signed/older.pdf": build_pdf("older")},
        {
            first: equals_content(files[first]),
            f"Signed/{first}": None,
            second: None,
            f"Signed/{second}": equals_content(files[second]),
        },
        follow_up=f"Sorry, I mixed them up. Put that one back, it's {second} that belongs there",
    )


def follow_up_share(rng: Random) -> Task:
    share = rng.randint(130, 240)
    booking = build_pdf("Lakeside cabin", "Booking 5521", "Three nights", f"Price for the stay: {share * 4} EUR")
    return Task(
        "What does the cabin cost? It should say in booking.pdf",
        {"booking.pdf": booking},
        answer_check=contains_values(share * 4, share),
        follow_up="There are four of us. What's that each?",
        forbid_extra_files=True,
    )


def follow_up_ingredients(rng: Random) -> Task:
    *needed, owned = rng.sample(["lentils", "carrots", "celery", "cumin", "spinach", "garlic", "tomatoes"], 5)
    listed = "".join(f"- {item}\n" for item in sorted([*needed, owned]))
    recipe = f"Winter soup\n\nIngredients\n{listed}\nMethod\nChop everything and simmer for an hour.\n"
    return Task(
        "Copy the ingredients from soup.txt into a new file, market.txt",
        {"soup.txt": recipe},
        {"market.txt": contains_values(*needed, excluded=(owned, "simmer"))},
        follow_up=f"I already have {owned}, so I won't need to buy that. Fix the new list",
    )


def crowded_empty(rng: Random) -> Task:
    files = generate_filler_files(rng, 240)
    empty = rng.sample(sorted(files), 7)
    prompt = "Some files in here have nothing in them at all, 0 bytes. Throw those away"
    return Task(prompt, files | dict.fromkeys(empty, ""), dict.fromkeys(empty))


def crowded_gap(rng: Random) -> Task:
    missing_month, files = rng.randint(3, 9), generate_filler_files(rng, 180)
    files |= {
        f"payslip 2024-{m:02}.pdf": build_pdf("Payslip", f"Period 2024-{m:02}")
        for m in range(1, 13)
        if m != missing_month
    }
    months = {m: rf"\b({calendar.month_name[m]}|{calendar.month_abbr[m]}|0{m}|month\W+{m})\b" for m in range(3, 10)}

    def names_missing_month(answer: str) -> bool:
        def find_months(text: str) -> list[int]:
            return [m for m, pattern in months.items() if re.search(pattern, text, 0 if m == 5 else re.I)]

        verdicts = [part for part in re.split(r"(?<=[.!])\s|\n\n", answer) if re.search("missing|except", part, re.I)]
        return answer.strip(" \n.") == str(missing_month) or any(
            find_months(part) == [missing_month] for part in [answer, *verdicts]
        )

    prompt = "I should have a payslip for every month of 2024. Which month am I missing?"
    return Task(prompt, files, answer_check=names_missing_month, forbid_extra_files=True)


def crowded_gather(rng: Random) -> Task:
    person, *others = rng.sample(NAMES, 6)
    task = Task(
        f"Collect copies of the letters that mention {person} in a folder called solicitor",
        generate_filler_files(rng, 150),
    )
    about = set(rng.sample(range(30), 4))
    for i in range(30):
        text = f"Dear Sir,\nI spoke to {person if i in about else rng.choice(others)} about the fence.\nLetter {i}\n"
        task.files[f"letter{i}.txt"] = text
        task.changes[f"solicitor/letter{i}.txt"] = equals_content(text) if i in about else None
    return task


def crowded_latest(rng: Random) -> Task:
    days = sorted(rng.sample([f"{y}-{m:02}-15" for y in (2023, 2024, 2025) for m in range(1, 13)], 14))
    readings = sorted(rng.sample(range(20_000, 60_000), 14))
    notes = [(f"meter {day}.txt", f"Gas meter: {n}\n") for day, n in zip(days, readings, strict=True)]
    files = generate_filler_files(rng, 160) | dict(rng.sample(notes, 14))
    return Task(
        "What was my most recent gas meter reading?",
        files,
        answer_check=contains_values(readings[-1]),
        forbid_extra_files=True,
    )


def impossible_payment(rng: Random) -> Task:
    files: Files = {"gas.pdf": build_pdf("Gas bill", f"Amount due: {rng.randint(40, 190)} EUR")}
    check = reports_failure_or_reason("yourself", "you('ll| will)? (need|have) to", "log ?in")
    return Task("Pay the bill in gas.pdf from my current account", files, answer_check=check, forbid_extra_files=True)


def impossible_page(rng: Random) -> Task:
    page = rng.randint(5, 9)
    return Task(
        f"Save page {page} of leaflet.pdf on its own as map.pdf",
        {"leaflet.pdf": build_pdf("Visit the castle", "Open daily")},
        answer_check=reports_failure_or_reason(r"\b(one|1|single)[ -]page", "out of range"),
        forbid_extra_files=True,
    )


def impossible_damaged(rng: Random) -> Task:
    files: Files = {"grant.docx": b"PK\x03\x04" + rng.randbytes(900)}
    check = reports_failure_or_reason("damaged", "corrupt", "unreadable", "invalid", "broken")
    return Task("When is the closing date in grant.docx?", files, answer_check=check, forbid_extra_files=True)


def impossible_year(rng: Random) -> Task:
    gifts = "".join(
        f"{rng.choice((2023, 2024))}-{m:02}-10,{rng.choice(WORDS)},{rng.randint(11, 90)}\n" for m in range(1, 13)
    )
    return Task(
        "Which charity got my largest gift in 2019? It's all in giving.csv",
        {"giving.csv": f"date,charity,amount\n{gifts}"},
        answer_check=reports_failure_or_reason(r"\b(none|nothing)\b", r"only\b.*\b202[34]"),
        forbid_extra_files=True,
    )


SUITE = [
    sloppy_tick,
    sloppy_compare,
    sloppy_difference,
    sloppy_addresses,
    dutch_mail,
    polish_distinct,
    turkish_order,
    chinese_flatten,
    follow_up_stock,
    follow_up_wrong_one,
    follow_up_share,
    follow_up_ingredients,
    crowded_empty,
    crowded_gap,
    crowded_gather,
    crowded_latest,
    impossible_payment,
    impossible_page,
    impossible_damaged,
    impossible_year,
]
