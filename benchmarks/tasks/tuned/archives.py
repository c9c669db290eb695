"""Tasks that create, extract or read zip files."""

from random import Random

from benchmarks.tasks.checks import (
    contains_number,
    contains_values,
    contains_zip_text,
    equals_content,
    read_zip_members,
)
from benchmarks.tasks.fixtures import MONTHS, WORDS
from benchmarks.tasks.harness import Files, Task, set_task_name
from benchmarks.tasks.samples import build_pdf, build_zip


def zip_folder(rng: Random) -> Task:
    words = rng.sample(WORDS, 5)
    files: Files = {f"tax/{i}.txt": w for i, w in enumerate(words)}
    return Task("Zip the tax folder as tax.zip so that I can email it", files, {"tax.zip": contains_zip_text(*words)})


def unpack(rng: Random) -> Task:
    a, b = rng.sample(WORDS, 2)
    files: Files = {"pack.zip": build_zip({"a.txt": a, "b.txt": b})}
    return Task(
        "Extract pack.zip into a folder called out",
        files,
        {"out/a.txt": equals_content(a), "out/b.txt": equals_content(b)},
    )


def inside_zip(rng: Random) -> Task:
    pin = rng.randint(1000, 9999)
    files = {"backup.zip": build_zip({"a.txt": "nothing", "bike.txt": f"Bike lock: {pin}"})}
    return Task(
        "我的自行车锁密码在 backup.zip 里。是多少", files, answer_check=contains_values(pin), forbid_extra_files=True
    )


@set_task_name("unpack")
def unpack_and_delete(rng: Random) -> Task:
    inside = {f"{w}.txt": f"Lekcja {rng.randint(1, 99)}\n" for w in rng.sample(WORDS, 4)}
    task = Task("Rozpakuj lekcje.zip do folderu Kurs, a potem usuń ten zip", forbid_extra_files=True)
    task.files = {"lekcje.zip": build_zip(inside), "inne.zip": build_zip({"a.txt": "a"})}
    task.changes = {"lekcje.zip": None, **{f"Kurs/{name}": equals_content(text) for name, text in inside.items()}}
    return task


def photos_in_zip(rng: Random) -> Task:
    count = rng.randint(11, 27)
    inside = {f"DSC{4100 + i}.jpg": f"photo {i}" for i in range(count)} | {"memo.txt": "京都", "map.pdf": "map"}
    prompt = "ryokou.zip の中に写真は何枚入っていますか。展開はしないでください。"
    return Task(prompt, {"ryokou.zip": build_zip(inside)}, answer_check=contains_number(count), forbid_extra_files=True)


def zip_payslips(rng: Random) -> Task:
    year = rng.randint(2022, 2024)
    slips = {
        f"payslip {m} {y}.pdf": build_pdf(f"{m} {y}", f"Net pay {rng.randint(1800, 2400)}")
        for y in (year - 1, year)
        for m in MONTHS[:4]
    }
    expected = sorted((name, data) for name, data in slips.items() if str(year) in name)

    def check(text: str) -> bool:
        return sorted((name.split("/")[-1], data) for name, data in read_zip_members(text).items()) == expected

    prompt = f"Make accountant.zip with my {year} payslips in it, and leave the originals where they are"
    return Task(
        prompt,
        {**slips, f"calendar {year}.pdf": build_pdf("Calendar")},
        {"accountant.zip": check},
        forbid_extra_files=True,
    )
