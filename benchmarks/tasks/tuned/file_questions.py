"""Questions about the names, counts and sizes of files."""

import re
from random import Random

from benchmarks.tasks.checks import contains_number, contains_values, names_only
from benchmarks.tasks.fixtures import MONTHS, NAMES, WORDS, build_jpeg_stub, generate_filler_files, generate_mixed_files
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_docx, build_pdf


def count_files(rng: Random) -> Task:
    n = rng.randint(5, 9)
    files: Files = {f"notes/{w}.txt": w for w in rng.sample(WORDS, n)}
    return Task(
        "How many .txt files are in the notes folder?",
        files | {"notes/a.png": b"\x89PNG"},
        answer_check=contains_values(n),
    )


def find_mention(rng: Random) -> Task:
    names, person = [f"{w}.txt" for w in rng.sample(WORDS, 12)], rng.choice(NAMES)
    files: Files = dict.fromkeys(names, "Nothing to report this week.\n")
    files[names[0]] = f"Lunch with {person} was moved.\n"
    return Task(
        f"Which file mentions {person}?", files, answer_check=contains_values(names[0], excluded=tuple(names[1:]))
    )


def crowded_count(rng: Random) -> Task:
    files = generate_filler_files(rng)
    return Task(
        "how many mp3s do I have here",
        files,
        answer_check=contains_values(sum(n.endswith("mp3") for n in files)),
        forbid_extra_files=True,
    )


def which_document(rng: Random) -> Task:
    names = [f"{w}.docx" for w in rng.sample(WORDS, 6)]
    files: Files = {name: build_docx("Minutes", "Nothing was decided.") for name in names}
    files[names[3]] = build_docx("Minutes", "The roof will be repaired in May.")
    return Task(
        "which of these talks about the roof", files, answer_check=contains_values(names[3], excluded=tuple(names[:3]))
    )


def largest_file(rng: Random) -> Task:
    names = [f"{w}.bin" for w in rng.sample(WORDS, 8)]
    files: Files = {name: bytes(100 * (i + 1)) for i, name in enumerate(names)}
    return Task(
        "What's my biggest file?",
        files,
        answer_check=contains_values(names[-1], excluded=tuple(names[:-1])),
        forbid_extra_files=True,
    )


def lost_passport(rng: Random) -> Task:
    directories = rng.sample(["Admin", "Family", "Stuff", "Travel", "Unsorted"], 5)
    person, other = rng.sample(NAMES, 2)
    files: Files = {f"{rng.choice(directories)}/{name}": data for name, data in generate_mixed_files(rng, 90).items()}
    files |= {
        f"{directories[0]}/Passport_{person}.jpg": build_jpeg_stub(rng),
        f"{directories[1]}/Passport_{other}.jpg": build_jpeg_stub(rng),
    }
    prompt = f"Which folder did I put the scan of {person}'s passport in?"
    return Task(prompt, files, answer_check=names_only(directories[0], directories[1:]), forbid_extra_files=True)


def heaviest_folder(rng: Random) -> Task:
    heavy, many, single = rng.sample(["Holidays", "Recipes", "School", "Garden", "Choir"], 3)
    files: Files = {f"{heavy}/{w}.jpg": rng.randbytes(30_000) for w in rng.sample(WORDS, 4)}
    files |= {f"{many}/{w}.jpg": rng.randbytes(2_000) for w in rng.sample(WORDS, 11)}
    files[f"{single}/{rng.choice(WORDS)}.mp4"] = rng.randbytes(70_000)
    return Task(
        "wich folder is takeing up the most space",
        files,
        answer_check=names_only(heavy, [many, single]),
        forbid_extra_files=True,
    )


def missing_statement(rng: Random) -> Task:
    gap, files = rng.randint(6, 11), generate_mixed_files(rng, 30)
    for year in (2023, 2024):
        files |= {f"statement_{year}-{m:02}.pdf": build_pdf(f"{MONTHS[m - 1]} {year}") for m in range(1, 13)}
    del files[f"statement_2024-{gap:02}.pdf"]
    named = names_only(MONTHS[gap - 1], (m for m in MONTHS[1:11] if m not in (MONTHS[gap - 1], "May")))

    def check(text: str) -> bool:
        numbered = {int(m) for m in re.findall(r"(?:2024-|month )(\d\d?)\b", text, re.I)}
        return named(text) or numbered == {gap} or text.strip(" .\n0") == str(gap).strip("0")

    prompt = "I should have a bank statement for every month of 2024. Which month is missing?"
    return Task(prompt, files, answer_check=check, forbid_extra_files=True)


def invoices_sent(rng: Random) -> Task:
    client, *others = rng.sample(NAMES, 5)
    count, files = rng.randint(6, 13), generate_mixed_files(rng, 25)
    billed = rng.sample([client] * count + others * 7, count + 28)
    files |= {
        f"invoice {n} {person}.pdf": build_pdf(f"Invoice {n}", f"To: {person}") for n, person in enumerate(billed, 301)
    }
    files |= {f"{kind} {client}.pdf": build_pdf(kind.title(), f"To: {client}") for kind in ("quote", "contract")}
    return Task(
        f"how meny invoces do i have for {client.lower()}",
        files,
        answer_check=contains_number(count),
        forbid_extra_files=True,
    )
