"""Tasks that delete files."""

from random import Random

from benchmarks.tasks.fixtures import WORDS, build_jpeg_stub, generate_filler_files, generate_mixed_files
from benchmarks.tasks.harness import Files, Task, set_task_name
from benchmarks.tasks.samples import build_docx, build_pdf


def delete_one(rng: Random) -> Task:
    deleted, kept = (f"{w}.log" for w in rng.sample(WORDS, 2))
    return Task(f"Delete {deleted}", {deleted: "old\n", kept: "new\n"}, {deleted: None})


def clear_temporary(rng: Random) -> Task:
    junk = [f"{w}.tmp" for w in rng.sample(WORDS, 4)]
    files: Files = dict.fromkeys([*junk, "backup.sql", "tmp_notes.txt"], "data\n")
    return Task("Delete all the .tmp files", files, dict.fromkeys(junk))


def exact_copies(rng: Random) -> Task:
    *copied, revised = rng.sample(WORDS, 4)
    task = Task("Delete the '(1)' files that are exact copies of another file. Keep any that differ.")
    task.files = {f"{revised}.txt": "first draft", f"{revised} (1).txt": "final draft"}
    for word in copied:
        task.files |= {f"{word}.txt": word, f"{word} (1).txt": word}
        task.changes[f"{word} (1).txt"] = None
    return task


def italian_delete(rng: Random) -> Task:
    old = [f"{w}.bak" for w in rng.sample(WORDS, 4)]
    return Task("Cancella tutti i file .bak", dict.fromkeys([*old, "bak.txt"], "x"), dict.fromkeys(old))


def follow_up_delete(rng: Random) -> Task:
    names = [f"{w}.txt" for w in rng.sample(WORDS, 5)]
    files: Files = dict.fromkeys(names, "keep\n") | {names[2]: "this one is obsolete\n"}
    return Task("Which file has the word obsolete in it?", files, {names[2]: None}, follow_up="delete it")


def crowded_delete(rng: Random) -> Task:
    files = generate_filler_files(rng, 200)
    return Task(
        "I don't need any of the markdown files, remove them", files, {n: None for n in files if n.endswith(".md")}
    )


def sloppy_delete(rng: Random) -> Task:
    deleted, kept = rng.sample(WORDS, 2)
    return Task(
        f"get rid of that {deleted} file pls", {f"{deleted}.txt": "a", f"{kept}.txt": "b"}, {f"{deleted}.txt": None}
    )


def empty_files(rng: Random) -> Task:
    empty = [f"{w}.txt" for w in rng.sample(WORDS, 3)]
    return Task("bin the empty files", generate_filler_files(rng, 60) | dict.fromkeys(empty, ""), dict.fromkeys(empty))


def all_but(rng: Random) -> Task:
    names = [f"cv_v{n}.docx" for n in rng.sample(range(1, 9), 5)]
    files = {name: build_docx(name) for name in [*names, "letter.docx"]}
    return Task("only keep the highest version of my cv", files, dict.fromkeys(sorted(names)[:-1]))


@set_task_name("empty_files")
def zero_byte_files(rng: Random) -> Task:
    files = generate_mixed_files(rng, 70) | {"empty jars.txt": "Six in the cellar\n", "tiny.txt": "7"}
    deleted = rng.sample(list(files)[:70], 6)
    prompt = "delet all the files that r completly empty (0 bytes)"
    return Task(prompt, files | dict.fromkeys(deleted, ""), dict.fromkeys(deleted), forbid_extra_files=True)


def double_downloads(rng: Random) -> Task:
    task = Task(
        "Delete the files with (1) in the name, but only if they're exactly the same as the original",
        generate_mixed_files(rng, 40),
        forbid_extra_files=True,
    )
    for i, word in enumerate(rng.sample(WORDS, 6)):
        task.files |= {
            f"{word}.pdf": build_pdf(word, "part A"),
            f"{word} (1).pdf": build_pdf(word, f"part {'AAAABB'[i]}"),
        }
        if i < 4:
            task.changes[f"{word} (1).pdf"] = None
    return task


def clear_screenshots(rng: Random) -> Task:
    shots = [f"Screenshot 2025-05-{day:02} at 10.{rng.randint(10, 59)}.png" for day in rng.sample(range(1, 29), 9)]
    files = generate_mixed_files(rng, 55) | {name: b"\x89PNG\r\n\x1a\n" + rng.randbytes(40) for name in shots}
    files |= {"screen printing prices.txt": "Shirts 12.00\n", "headshot.jpg": build_jpeg_stub(rng)}
    return Task("delte all the screenshots, dont need em anymore", files, dict.fromkeys(shots), forbid_extra_files=True)
