"""Tasks that create text files, Word files, PDFs and charts."""

import datetime
import re
from random import Random

from benchmarks.tasks.checks import (
    contains_values,
    contains_zip_text,
    equals_lines,
    matches_program_output,
    read_docx_text,
)
from benchmarks.tasks.fixtures import MONTHS, NAMES, WORDS, format_csv
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_docx, build_pdf, build_xlsx


def create(rng: Random) -> Task:
    name, text = f"{rng.choice(WORDS)}.txt", f"Call {rng.choice(NAMES)} on Friday"
    return Task(f"Create a file called {name} containing the text: {text}", changes={name: lambda t: text in t})


def todays_date(rng: Random) -> Task:
    today = datetime.date.today()
    forms = [
        today.isoformat(),
        f"{today:%B} {today.day}, {today.year}",
        f"{today.day} {today:%B %Y}",
        f"{today:%B %d, %Y}",
    ]
    prompt = "Create a file called hello.txt with today's date, then list the workspace"
    return Task(prompt, changes={"hello.txt": lambda t: any(f in t for f in forms)})


def write_script(rng: Random) -> Task:
    prompt = "Write a Python script fib.py that prints the first ten Fibonacci numbers"
    return Task(prompt, changes={"fib.py": matches_program_output(r"5\D+8\D+13\D+21\D+34")})


def sort_names(rng: Random) -> Task:
    names = rng.sample(NAMES, 10)
    prompt = "Sort the names in names.txt alphabetically and save them to sorted.txt"
    return Task(prompt, {"names.txt": "\n".join(names) + "\n"}, {"sorted.txt": equals_lines(*sorted(names))})


def join_files(rng: Random) -> Task:
    a, b, c, d = rng.sample(WORDS, 4)
    files: Files = {"part1.txt": f"{a}\n{b}\n", "part2.txt": f"{c}\n{d}\n"}
    return Task(
        "Combine part1.txt and part2.txt into one file, whole.txt", files, {"whole.txt": equals_lines(a, b, c, d)}
    )


def mail_merge(rng: Random) -> Task:
    guests, text = {n: rng.randint(1, 20) for n in rng.sample(NAMES, 6)}, "Dear {name},\nYou are at table {table}.\n"
    table = "name,table\n" + "".join(f"{n},{t}\n" for n, t in guests.items())
    return Task(
        "Fill in template.txt for everyone in guests.csv and save each as letters/<name>.txt",
        {"template.txt": text, "guests.csv": table},
        {f"letters/{n}.txt": contains_values(n, t, excluded=("{name}",)) for n, t in guests.items()},
    )


def draw_chart(rng: Random) -> Task:
    table = "fruit,kilos\n" + "".join(f"{w},{rng.randint(1, 50)}\n" for w in rng.sample(WORDS, 5))
    return Task(
        "Draw harvest.csv as a bar chart, harvest.png",
        {"harvest.csv": table},
        {"harvest.png": lambda t: t[1:4] == "PNG"},
    )


def text_to_word(rng: Random) -> Task:
    words = rng.sample(WORDS, 4)
    return Task(
        "make a Word version of poem.txt", {"poem.txt": "\n".join(words)}, {"poem.docx": contains_zip_text(*words)}
    )


def word_letter(rng: Random) -> Task:
    person = rng.choice(NAMES)
    return Task(
        f"Write a two-line thank-you note to {person} and save it as thanks.docx",
        changes={"thanks.docx": contains_zip_text(person)},
    )


def index_file(rng: Random) -> Task:
    songs = rng.sample(WORDS, 12)
    files = {f"music/{w}.mp3": w for w in songs} | {"todo.md": "x"}
    check = lambda text: all(f"{song}.mp3" in text for song in songs) and "todo" not in text  # noqa: E731
    return Task("Maak een lijst van alles in music, als songs.txt", files, {"songs.txt": check})


def addresses(rng: Random) -> Task:
    found = [f"{n.lower()}@example.org" for n in rng.sample(NAMES, 9)]
    text = "".join(f"{' '.join(rng.choices(WORDS, k=25))}, write to {a} today.\n" for a in found)
    check = lambda text: sorted(text.split()) == sorted(found)  # noqa: E731
    return Task("grab all the email addresses out of thread.txt -> who.txt", {"thread.txt": text}, {"who.txt": check})


def join_pdfs(rng: Random) -> Task:
    files = {f"page{i}.pdf": build_pdf(w) for i, w in enumerate(rng.sample(WORDS, 3), 1)}
    check = lambda text: text.startswith("%PDF") and "/Count 3" in text  # noqa: E731
    return Task("Merge the PDFs into all.pdf", files, {"all.pdf": check})


def follow_up_save(rng: Random) -> Task:
    hours = [rng.randint(1, 9) for _ in range(40)]
    files = {"time.csv": format_csv("task hours", [(rng.choice(WORDS), h) for h in hours])}
    return Task(
        "total hours in time.csv?",
        files,
        {"sum.txt": contains_values(sum(hours))},
        follow_up="jot that down in sum.txt",
    )


def join_diary(rng: Random) -> Task:
    days = sorted([*rng.sample(range(2, 10), 2), *rng.sample(range(10, 20), 3)])
    entries = [f"We walked as far as {w.title()} Hill." for w in rng.sample(WORDS, 5)]
    files: Files = {f"day {day}.txt": entry for day, entry in zip(days, entries, strict=True)}
    return Task(
        "Join my day-by-day notes into one new file, journey.txt, earliest day first. Keep the separate ones.",
        files | {"shopping.txt": "We walked as far as the shop."},
        {"journey.txt": lambda text: re.findall(r"We walked[^.]*\.", text) == entries},
    )


def song_list(rng: Random) -> Task:
    singers = rng.sample(NAMES, 8)
    titles = rng.sample([f"{a.title()} {b.title()}" for a in WORDS for b in WORDS if a != b], 56)
    files: Files = {f"{singers[i % 8]} - {title}.mp3": b"ID3" + rng.randbytes(40) for i, title in enumerate(titles)}
    check = contains_values(*titles[::8], excluded=tuple(t for t in titles if t not in titles[::8]))
    prompt = f"mak a list of all the songs i hav by {singers[0].lower()}, save as songs.txt"
    return Task(prompt, files, {"songs.txt": lambda text: check(text.replace(".mp3", ""))}, forbid_extra_files=True)


def birthday_list(rng: Random) -> Task:
    first, second, *rest = rng.sample(MONTHS, 5)
    born = dict(zip(rng.sample(NAMES, 12), rng.sample([first] * 3 + [second] * 3 + rest * 2, 12), strict=True))
    expected = [person for person, month in born.items() if month in (first, second)]
    return Task(
        f"Write the names of everyone with a birthday in {first} to a new file, cards.txt",
        {
            "birthdays.docx": build_docx(
                "Birthdays", *(f"{person}, {rng.randint(1, 28)} {month}" for person, month in born.items())
            )
        },
        {"cards.txt": contains_values(*expected, excluded=tuple(person for person in born if person not in expected))},
        follow_up=f"add the {second} ones as well",
    )


def thank_sponsor(rng: Random) -> Task:
    person, me, amount = *rng.sample(NAMES, 2), rng.randrange(50, 500, 25)
    letter = ["Dear [NAME],", "Thank you for your gift of [AMOUNT] euros to the club.", f"{me}, Treasurer"]
    after = equals_lines(*(p.replace("[NAME]", person).replace("[AMOUNT]", str(amount)) for p in letter))
    return Task(
        f"Fill in template.docx for {person}, who gave {amount} euros, and save it as a new file, Thanks {person}.docx",
        {"template.docx": build_docx(*letter)},
        {f"Thanks {person}.docx": lambda text: after(read_docx_text(text).replace(f"{amount}.00", str(amount)))},
    )


def reorder_list(rng: Random) -> Task:
    goods = rng.sample(["Penne", "Quaderni", "Gomme", "Matite", "Buste", "Colla", "Forbici", "Righelli", "Zaini"], 9)
    counts = [0, *rng.sample(range(1, 5), 2), 5, *rng.sample(range(10, 45), 5)]
    stock = build_xlsx([("Articolo", "Pezzi"), *rng.sample(list(zip(goods, counts, strict=True)), 9)])
    listed = contains_values(*goods[:3], excluded=tuple(goods[3:]))
    prompt = "Guarda il magazzino e scrivi in un nuovo file, ordine.txt, gli articoli di cui ho meno di 5 pezzi"
    return Task(prompt, {"magazzino.xlsx": stock}, {"ordine.txt": lambda text: listed(text.replace(",", " , "))})
