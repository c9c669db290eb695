"""Names, filler files and task constructors for the file tasks."""

from random import Random

from benchmarks.tasks.checks import Table, equals_content
from benchmarks.tasks.harness import Files, Task

NAMES = [
    "Amara",
    "Bjorn",
    "Chen",
    "Dalia",
    "Emeka",
    "Farid",
    "Greta",
    "Hiro",
    "Ines",
    "Jonas",
    "Kavya",
    "Luca",
    "Mirela",
    "Noor",
    "Oskar",
    "Priya",
]
WORDS = [
    "walnut",
    "harbor",
    "lantern",
    "meadow",
    "copper",
    "falcon",
    "ginger",
    "marble",
    "orchid",
    "pepper",
    "quartz",
    "saddle",
    "timber",
    "velvet",
]
MONTHS = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
]  # fmt: skip
PRODUCTS = ["Candle", "Mug", "Notebook", "Postcard", "Scarf", "Soap", "Teapot", "Vase"]


def generate_company_names(rng: Random, count: int) -> list[str]:
    return [word.title() for word in rng.sample(WORDS, count)]


def generate_filler_files(rng: Random, count: int = 300) -> Files:
    kinds = ["jpg", "txt", "mp3", "png", "md"]
    return {f"{rng.choice(WORDS)}_{i}.{rng.choice(kinds)}": f"filler {rng.choice(WORDS)}\n" for i in range(count)}


def generate_mixed_files(rng: Random, count: int) -> Files:
    kinds = ["txt", "png", "html", "md", "gif"]
    return {f"{rng.choice(WORDS)}-{i}.{rng.choice(kinds)}": f"{rng.choice(WORDS)} {i}\n" for i in range(count)}


def build_jpeg_stub(rng: Random) -> bytes:
    return b"\xff\xd8\xff\xe0" + rng.randbytes(60) + b"\xff\xd9"


def format_email(sender: str, day: int, subject: str, body: str) -> str:
    head = f"From: {sender} <{sender.lower()}@example.com>\nTo: me@example.com\nDate: {day} May 2025 09:00:00 +0000"
    return f"{head}\nSubject: {subject}\n\n{body}\n"


def format_table(table: Table, separator: str = ",") -> str:
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


def format_decimal_comma(cents: int) -> str:
    return f"{cents // 100},{cents % 100:02}"


def build_move_task(prompt: str, files: Files, destinations: dict[str, str], follow_up: str = "") -> Task:
    """Build a task in which each key of `destinations` moves to its value and no other file changes."""
    task = Task(prompt, files, follow_up=follow_up, forbid_extra_files=True)
    for old, new in destinations.items():
        task.changes |= {old: None, new: equals_content(files[old])}
    return task


def format_csv(header: str, body: list[tuple[object, ...]], separator: str = ",") -> str:
    return "".join(separator.join(map(str, row)) + "\n" for row in [tuple(header.split()), *body])


def build_rename_task(prompt: str, moves: dict[str, str], others: tuple[str, ...] = ()) -> Task:
    task = Task(prompt, {name: f"Part {i} of many" for i, name in enumerate([*moves, *others])})
    for old, new in moves.items():
        task.changes |= {old: None, new: equals_content(task.files[old])}
    return task
