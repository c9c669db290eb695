"""Edits of text files, Word files and scripts."""

import json
from random import Random

from benchmarks.tasks.checks import (
    contains_zip_text,
    equals_content,
    equals_lines,
    matches_program_output,
    read_docx_text,
)
from benchmarks.tasks.fixtures import NAMES, WORDS
from benchmarks.tasks.harness import Files, Task
from benchmarks.tasks.samples import build_docx


def append(rng: Random) -> Task:
    *old, new = rng.sample(WORDS, 4)
    prompt = f"Add {new} as a new line at the end of shopping.txt"
    return Task(prompt, {"shopping.txt": "\n".join(old) + "\n"}, {"shopping.txt": equals_lines(*old, new)})


def change_setting(rng: Random) -> Task:
    old, new = rng.sample(range(3000, 9000), 2)
    rows = ["[server]", "host = example.org", "port = {}", "workers = 4"]
    expected = equals_lines(*(row.format(new) for row in rows))
    files: Files = {"config.ini": "\n".join(rows).format(old) + "\n"}
    return Task(f"In config.ini change the port from {old} to {new}", files, {"config.ini": expected})


def fix_script(rng: Random) -> Task:
    n = rng.randint(3, 30)
    source = f"def double(x):\n    return x * 2\n\nprint(duoble({n}))\n"
    return Task(
        "calc.py crashes. Please fix it.", {"calc.py": source}, {"calc.py": matches_program_output(rf"^{2 * n}$")}
    )


def new_phone_number(rng: Random) -> Task:
    old, new = (f"555-0{n}" for n in rng.sample(range(100, 199), 2))
    task = Task(f"Our phone number changed from {old} to {new}. Update it everywhere.")
    for i, word in enumerate(rng.sample(WORDS, 9)):
        name, text = f"site/{'shop/' * (i % 2)}{word}.html", f"<h1>{word}</h1>\r\n" + f"<p>Call {old}</p>\r\n" * (i % 3)
        task.files[name] = text
        if old in text:
            task.changes[name] = equals_content(text.replace(old, new))
    return task


def german_edit(rng: Random) -> Task:
    old, new = rng.sample(NAMES, 2)
    text = "Hallo {0},\r\nbis bald, {0}!\r\n"
    return Task(
        f"Ersetze in brief.txt {old} durch {new}",
        {"brief.txt": text.format(old)},
        {"brief.txt": equals_content(text.format(new))},
    )


def follow_up_append(rng: Random) -> Task:
    a, b, c = rng.sample(WORDS, 3)
    return Task(
        f"add {b} to pack.txt", {"pack.txt": f"{a}\n"}, {"pack.txt": equals_lines(a, b, c)}, follow_up=f"oh and {c} too"
    )


def unique_lines(rng: Random) -> Task:
    words = rng.sample(WORDS, 6)
    files: Files = {"tags.txt": "\n".join(words + rng.choices(words, k=9)) + "\n"}
    return Task(
        "Remove the duplicate lines from tags.txt", files, {"tags.txt": lambda t: sorted(t.split()) == sorted(words)}
    )


def spanish_append(rng: Random) -> Task:
    a, b, c = rng.sample(WORDS, 3)
    return Task(f"Añade {c} a lista.txt", {"lista.txt": f"{a}\n{b}"}, {"lista.txt": equals_lines(a, b, c)})


def remove_line(rng: Random) -> Task:
    words = rng.sample(WORDS, 5)
    return Task(
        f"take {words[2]} off my list in todo.txt",
        {"todo.txt": "\n".join(words) + "\n"},
        {"todo.txt": equals_lines(*words[:2], *words[3:])},
    )


def first_line(rng: Random) -> Task:
    words = rng.sample(WORDS, 4)
    files = {"plan.md": "\n".join(words) + "\n"}
    return Task("Put DRAFT as the very first line of plan.md", files, {"plan.md": equals_lines("DRAFT", *words)})


def json_setting(rng: Random) -> Task:
    old = {"user": rng.choice(NAMES), "sound": True, "night": True}
    check = lambda text: json.loads(text) == old | {"sound": False}  # noqa: E731
    return Task("turn the sound off in prefs.json", {"prefs.json": json.dumps(old)}, {"prefs.json": check})


def word_edit(rng: Random) -> Task:
    person = rng.choice(NAMES)
    files = {"invite.docx": build_docx(f"Dear {person},", "Come on Monday at six.")}
    return Task(
        "the party in invite.docx moved to Friday",
        files,
        {"invite.docx": contains_zip_text(person, "on Friday at six")},
    )


def swap_days(rng: Random) -> Task:
    days, people = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"], rng.sample(NAMES, 5)
    a, b = rng.sample(people, 2)
    before = "School run\n" + "".join(f"{day}: {person}\n" for day, person in zip(days, people, strict=True))
    after = [f"{day}: { {a: b, b: a}.get(person, person) }" for day, person in zip(days, people, strict=True)]
    prompt = f"{a} and {b} have swapped days, please change the rota"
    return Task(prompt, {"rota.txt": before}, {"rota.txt": equals_lines("School run", *after)})


def tick_off(rng: Random) -> Task:
    jobs = rng.sample(["call the dentist", "post the parcel", "book the car in", "water the plants", "pay the rent"], 5)
    before = [f"[{'x' if i == 0 else ' '}] {job}" for i, job in enumerate(jobs)]
    index = rng.randint(1, 4)
    after = equals_lines(*before[:index], f"[x] {jobs[index]}", *before[index + 1 :])
    prompt = f"can u tick of '{jobs[index]}' on my checklst, its done"
    return Task(prompt, {"checklist.txt": "\n".join(before)}, {"checklist.txt": lambda text: after(text.lower())})


def wrong_name(rng: Random) -> Task:
    wrong, correct, me = rng.sample(NAMES, 3)
    letter = ["Dear {},", "Thank you for looking after the cat.", "We owe you a dinner, {}.", f"Love, {me}"]
    after = equals_lines(*(p.format(correct) for p in letter))
    return Task(
        f"In letter.docx I wrote {wrong} everywhere but it should be {correct}. Can you correct it?",
        {"letter.docx": build_docx(*(p.format(wrong) for p in letter))},
        {"letter.docx": lambda text: after(read_docx_text(text))},
    )


def alphabetical(rng: Random) -> Task:
    first, *rest = sorted(rng.sample(NAMES, 11))
    files: Files = {"convidados.txt": "\n".join([*rng.sample(rest, 10), first])}
    prompt = "Põe os nomes em convidados.txt por ordem alfabética, no mesmo ficheiro"
    return Task(prompt, files, {"convidados.txt": equals_lines(first, *rest)})


def repeated_addresses(rng: Random) -> Task:
    unique = [f"{n.lower()}@example.org" for n in rng.sample(NAMES, 10)]
    files: Files = {"mailing list.txt": "\n".join(rng.sample(unique + unique[:4], 14)) + "\n"}
    prompt = "my mailing list has sum adresses in it twice, fix it so there only in once"
    return Task(prompt, files, {"mailing list.txt": lambda text: sorted(text.split()) == sorted(unique)})


def class_changes(rng: Random) -> Task:
    new, *pupils = rng.sample(NAMES, 12)
    left = rng.choice(pupils)
    return Task(
        f"{left} has left the school. Take them off class 4B.txt",
        {"class 4B.txt": "\n".join(pupils) + "\n", "class 4A.txt": "Zoe\nTom\n"},
        {"class 4B.txt": equals_lines(*(person for person in pupils if person != left), new)},
        follow_up=f"and add {new} at the bottom",
    )


def agenda_item(rng: Random) -> Task:
    new, *items = rng.sample(["Summer fair", "New kit", "Hall hire", "Membership fees", "Coach trip", "Website"], 5)
    title, minutes = "Committee meeting", build_docx("Minutes of the last meeting", f"Chair: {rng.choice(NAMES)}")
    after = equals_lines(title, *items, new)
    return Task(
        f'Add "{new}" as the last item on the committee agenda',
        {"Agenda.docx": build_docx(title, *items), "Minutes.docx": minutes},
        {"Agenda.docx": lambda text: after(read_docx_text(text))},
    )


def saturday_hours(rng: Random) -> Task:
    old, new = rng.sample(range(16, 21), 2)
    week = ["Horaires de la boutique", *(f"{day} : 9h - {old}h" for day in ("Mercredi", "Jeudi", "Vendredi"))]
    before = "\n".join([*week, f"Samedi : 10h - {old}h", "Dimanche : fermé"]) + "\n"
    after = equals_lines(*week, f"Samedi : 10h - {new}h", "Dimanche : fermé")
    prompt = f"Le samedi on ferme maintenant à {new}h. Corrige horaires.txt, s'il te plaît."
    return Task(prompt, {"horaires.txt": before}, {"horaires.txt": lambda text: after(text.replace("h00", "h"))})
