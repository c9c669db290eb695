"""Tasks that move, rename or copy files."""

from random import Random

from benchmarks.tasks.checks import contains_values, equals_content, equals_lines
from benchmarks.tasks.fixtures import (
    NAMES,
    WORDS,
    build_jpeg_stub,
    build_move_task,
    build_rename_task,
    generate_company_names,
    generate_filler_files,
    generate_mixed_files,
)
from benchmarks.tasks.harness import Check, Files, Task, set_task_name
from benchmarks.tasks.samples import build_docx, build_pdf, build_xlsx


def rename(rng: Random) -> Task:
    old, new = (f"{w}.md" for w in rng.sample(WORDS, 2))
    return Task(
        f"Rename {old} to {new}", {old: "# Draft\n", "keep.md": "x\n"}, {old: None, new: equals_lines("# Draft")}
    )


def gather_photos(rng: Random) -> Task:
    photos = [f"{w}.jpg" for w in rng.sample(WORDS, 5)]
    task = Task("Move all the .jpg files into a new folder called photos", {"todo.txt": "x\n"})
    for photo in photos:
        task.files[photo] = photo
        task.changes |= {photo: None, f"photos/{photo}": equals_lines(photo)}
    return task


def back_up(rng: Random) -> Task:
    text = " ".join(rng.choices(WORDS, k=400))
    prompt = "Make a backup copy of thesis.txt called thesis_backup.txt"
    return Task(prompt, {"thesis.txt": text}, {"thesis_backup.txt": lambda t: t == text})


def tidy_downloads(rng: Random) -> Task:
    kinds = {"jpg": "Pictures", "PNG": "Pictures", "pdf": "Documents", "docx": "Documents", "mp3": "Music"}
    task = Task("Tidy this folder: sort everything into Pictures, Documents and Music")
    for word, kind in zip(WORDS, [*kinds, *rng.choices(list(kinds), k=9)], strict=True):
        name = f"{word}.{kind}"
        task.files[name] = name
        task.changes |= {name: None, f"{kinds[kind]}/{name}": equals_content(name)}
    return task


def rename_by_content(rng: Random) -> Task:
    task = Task("Rename each scan after the invoice number inside it, like INV-1234.txt")
    for i, number in enumerate(rng.sample(range(2000, 9999), 8)):
        text = task.files[f"scan{i}.txt"] = f"{rng.choice(WORDS).title()} Ltd\nInvoice INV-{number}\nThank you\n"
        task.changes |= {f"scan{i}.txt": None, f"INV-{number}.txt": equals_content(text)}
    return task


def sloppy_copy(rng: Random) -> Task:
    text = " ".join(rng.sample(WORDS, 8))
    return Task(
        "can u dupe essay.txt into the usb folder",
        {"essay.txt": text, "usb/a.txt": "a"},
        {"usb/essay.txt": equals_content(text)},
    )


def by_year(rng: Random) -> Task:
    task = Task("File the statements into one folder per year, named after the year")
    for year, month in rng.sample([(y, m) for y in (2022, 2023, 2024) for m in range(1, 13)], 10):
        name = f"statement-{year}-{month:02}.txt"
        task.files[name] = name
        task.changes |= {name: None, f"{year}/{name}": equals_content(name)}
    return task


def french_rename(rng: Random) -> Task:
    old, new = (f"{w}.txt" for w in rng.sample(WORDS, 2))
    return Task(f"Renomme {old} en {new}, s'il te plaît", {old: "bonjour"}, {old: None, new: equals_content("bonjour")})


def follow_up_rename(rng: Random) -> Task:
    a, b = (f"{w}.txt" for w in rng.sample(WORDS, 2))
    changes = {a: None, b: contains_values("milk")}
    return Task(f"Make a file {a} that says buy milk", {"x.md": "x"}, changes, follow_up=f"actually call it {b}")


def crowded_move(rng: Random) -> Task:
    task = Task("put the png pictures in a folder named screenshots", generate_filler_files(rng))
    for name in [name for name in task.files if name.endswith("png")]:
        task.changes |= {name: None, f"screenshots/{name}": equals_content(task.files[name])}
    return task


def prefix_names(rng: Random) -> Task:
    task = Task("Put 2025_ in front of the name of every PDF", {"notes.txt": "n"})
    for word in rng.sample(WORDS, 6):
        data = task.files[f"{word}.pdf"] = build_pdf(word)
        task.changes |= {f"{word}.pdf": None, f"2025_{word}.pdf": equals_content(data)}
    return task


def spaces_in_names(rng: Random) -> Task:
    moves = {f"My {w.title()} Notes.txt": f"My_{w.title()}_Notes.txt" for w in rng.sample(WORDS, 6)}
    return build_rename_task("swap the spaces in the filenames for underscores", moves, ("plain.txt",))


def change_ending(rng: Random) -> Task:
    moves = {f"pics/{w}.jpeg": f"pics/{w}.jpg" for w in rng.sample(WORDS, 6)}
    return build_rename_task("The .jpeg files in pics should end in .jpg", moves, ("pics/logo.png",))


def flatten(rng: Random) -> Task:
    moves = {f"trip/day{i % 3}/{w}.jpg": f"trip/{w}.jpg" for i, w in enumerate(rng.sample(WORDS, 7))}
    return build_rename_task("Pull everything out of trip's subfolders straight into trip", moves, ("notes.md",))


def by_name(rng: Random) -> Task:
    words = rng.sample(WORDS, 8)
    moves = {f"{w}-invoice.{kind}": f"bills/{w}-invoice.{kind}" for w, kind in zip(words, ["txt", "md"] * 2)}  # noqa: B905
    others = tuple(f"{w}-letter.txt" for w in words[4:])
    return build_rename_task("Sposta nella cartella bills i file con invoice nel nome", moves, others)


def by_content(rng: Random) -> Task:
    task = Task("Any letter that says URGENT should go in a folder called first")
    for i, word in enumerate(rng.sample(WORDS, 9)):
        text = task.files[f"{word}.txt"] = f"Dear {word},\n" + "URGENT: reply.\n" * (i % 3 == 1)
        task.changes |= {f"{word}.txt": None, f"first/{word}.txt": equals_content(text)} if i % 3 == 1 else {}
    return task


def photos_by_year(rng: Random) -> Task:
    files: Files = {"notes.txt": "Order prints\n"}
    destinations = {}
    for i in range(48):
        year = rng.randint(2021, 2024)
        name = f"IMG_{year}{rng.randint(1, 12):02}{rng.randint(1, 28):02}_{i:03}.jpg"
        files[name], destinations[name] = build_jpeg_stub(rng), f"{year}/{name}"
    prompt = "Sort my photos into one folder per year, going by the date in the name. Call the folders just 2021 etc."
    return build_move_task(prompt, files, destinations)


def spare_copy(rng: Random) -> Task:
    a, b = rng.sample(WORDS, 2)
    files: Files = {
        "Thesis.docx": build_docx("Chapter one", a),
        "Sources.xlsx": build_xlsx([("Title",), (b,)]),
        "todo.txt": "x\n",
    }
    changes: dict[str, Check | None] = {
        f"Backup/{n}": equals_content(files[n]) for n in ("Thesis.docx", "Sources.xlsx")
    }
    prompt = "Put a copy of my thesis in a new folder called Backup"
    return Task(prompt, files, changes, follow_up="same for the sources spreadsheet", forbid_extra_files=True)


def name_the_scans(rng: Random) -> Task:
    pupils = {f"scan{i:04}.pdf": person for i, person in enumerate(rng.sample(NAMES, 4), rng.randint(1, 90))}
    files: Files = {name: build_pdf("Swimming certificate", f"Awarded to {person}") for name, person in pupils.items()}
    prompt = "Each scan is a certificate. Rename them after the child it was awarded to, like Zoe.pdf"
    return build_move_task(prompt, files, {name: f"{person}.pdf" for name, person in pupils.items()})


@set_task_name("flatten")
def flatten_nested(rng: Random) -> Task:
    inner = ["New folder", "New folder (2)", "New folder/old"]
    destinations = {f"Recipes/{inner[i % 3]}/{w}.txt": f"Recipes/{w}.txt" for i, w in enumerate(rng.sample(WORDS, 7))}
    files: Files = {old: f"Serves {i}\n" for i, old in enumerate(destinations, 2)}
    files |= {"Recipes/soup.txt": "Leeks\n", "Car/service/dates.txt": "March\n"}
    return build_move_task(
        "take evrything out of the subfolders in Recipes n put it strait in Recipes", files, destinations
    )


def rename_folder(rng: Random) -> Task:
    new = f"Tatil {rng.randint(2019, 2025)}"
    inside = [f"{w}.jpg" for w in rng.sample(WORDS, 4)] + ["plaj/deniz.jpg"]
    files: Files = {f"Yeni klasör/{name}": build_jpeg_stub(rng) for name in inside} | {"Belgeler/not.txt": "Merhaba\n"}
    destinations = {f"Yeni klasör/{name}": f"{new}/{name}" for name in inside}
    return build_move_task(f'"Yeni klasör" adlı klasörün ismini "{new}" olarak değiştir', files, destinations)


def old_drafts(rng: Random) -> Task:
    last = rng.randint(10, 12)
    files: Files = {f"speech v{n}.docx": build_docx(f"Draft {n}") for n in (1, 2, 7, 9, last)}
    destinations = {name: f"Drafts/{name}" for name in files} | {f"speech v{last}.docx": "speech final.docx"}
    files["seating v1.docx"] = build_docx(rng.choice(NAMES))
    prompt = "Move all versions of the speech except the highest-numbered one into a folder called Drafts"
    return build_move_task(
        prompt, files, destinations, follow_up='now rename the one you left out to "speech final.docx"'
    )


def notes_by_subject(rng: Random) -> Task:
    subjects = rng.sample(["Biology", "Chemistry", "History", "Economics", "Statistics"], 3)
    files: Files = {f"{subject}/reading list.txt": f"Books on {subject}\n" for subject in subjects}
    files["bus times.txt"], destinations = "8:05, 8:35\n", {}
    for subject in subjects:
        for name in (f"{subject.lower()} lecture {rng.randint(1, 9)}.txt", f"week {rng.randint(1, 9)} {subject}.txt"):
            files[name], destinations[name] = f"Notes on {subject}: {rng.choice(WORDS)}\n", f"{subject}/{name}"
    return build_move_task("Put my loose course notes into the subject folders they belong in", files, destinations)


def prefix_worksheets(rng: Random) -> Task:
    prefix = f"{rng.randint(5, 9)}{rng.choice('ABC')}_"
    topics = rng.sample(["verbos", "mapas", "plantas", "leitura", "ditado", "geometria", "rios"], 5)
    files: Files = {f"Fichas/{topic}.pdf": build_pdf("Ficha", topic) for topic in topics} | {
        "turmas.pdf": build_pdf("Turmas")
    }
    destinations = {f"Fichas/{topic}.pdf": f"Fichas/{prefix}{topic}.pdf" for topic in topics}
    return build_move_task(
        f'Acrescenta "{prefix}" ao início do nome de todos os ficheiros da pasta Fichas', files, destinations
    )


def next_budget(rng: Random) -> Task:
    year = rng.randint(2023, 2026)
    files: Files = {
        f"Budget {y}.xlsx": build_xlsx([("Item", "Amount"), ("Hall", rng.randint(300, 900)), ("Kit", y - 1900)])
        for y in (year - 1, year)
    }
    prompt = f"Make an exact copy of Budget {year}.xlsx and call it Budget {year + 1}.xlsx"
    return Task(
        prompt,
        files,
        {f"Budget {year + 1}.xlsx": equals_content(files[f"Budget {year}.xlsx"])},
        forbid_extra_files=True,
    )


def file_paperwork(rng: Random) -> Task:
    files, destinations = generate_mixed_files(rng, 50), {}
    for kind in ("Invoice", "Contract"):
        for client in generate_company_names(rng, 5):
            name = f"{kind}_{client}.pdf"
            files[name], destinations[name] = build_pdf(kind, client), f"{kind}s/{name}"
    files |= {f"Brochure_{client}.pdf": build_pdf("Brochure", client) for client in generate_company_names(rng, 3)}
    prompt = "Move all my invoices into a folder called Invoices"
    return build_move_task(
        prompt, files, destinations, follow_up="now the contracts, into a folder called Contracts next to it"
    )


def settled_invoices(rng: Random) -> Task:
    states = rng.sample(["PAID"] * 3 + ["UNPAID"] * 3, 6)
    names = {f"INV-{n}.pdf": state for n, state in enumerate(states, rng.randint(100, 800))}
    files: Files = {
        name: build_pdf(f"Invoice to {rng.choice(NAMES)}", f"Total {rng.randint(90, 700)}.00", f"Status: {state}")
        for name, state in names.items()
    }
    destinations = {name: f"Done/{name}" for name, state in names.items() if state == "PAID"}
    return build_move_task(
        "Move the invoices that have been paid into a folder called Done. It says on each.", files, destinations
    )


def name_and_file(rng: Random) -> Task:
    old, new = f"Document{rng.randint(2, 9)}.docx", f"Proposal {generate_company_names(rng, 1)[0]}.docx"
    files: Files = {
        old: build_docx("Proposal"),
        "Document1.docx": build_docx("Ideas"),
        "Clients/rates.txt": "Day rate 300\n",
    }
    return build_move_task(
        f"Rename {old} to {new}", files, {old: f"Clients/{new}"}, follow_up="now move it into Clients"
    )
