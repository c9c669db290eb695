"""Write tests/stored/format-N.tar.gz: a data directory as this version writes it, with its workspace.

Run it once for each new format. An archive that exists is never written again, as later versions must open it.
"""

import contextlib
import os
import sqlite3
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from desktop_agent import Agent, Decision, ScriptedModel, call, config
from desktop_agent.storage.database import MIGRATIONS

PLACEHOLDER_PATH = "/Documents"  # for the workspace's real path
FILES = {"notes.txt": "Rent: 900\n", "old.log": "stale\n", "scan.dat": "scan\n", "sales.csv": "Shop,Amount\nA,1\nB,2\n"}


def run_task(directory, task, code, answer, *, confirm=False):
    model = ScriptedModel(call("run_script", code=code), answer)
    with Agent(model=model, workspace=directory, confirm=confirm) as agent:
        list(agent.stream(task))
        return agent.session.id


def create_sample_data(directory):
    directory.mkdir()
    for name, text in FILES.items():
        (directory / name).write_text(text)
        os.utime(directory / name, (1e9, 1e9))  # an archive keeps whole seconds exactly
    config.save_settings(model="ollama/qwen3:4b", theme="dark", offline=True, undo_quota_mb=2000)
    cleanup_script = (
        "replace('notes.txt', '900', '950'); delete('old.log'); move('scan.dat', 'Scans/'); write('new.txt', 'hi')"
    )
    run_task(directory, "Tidy up", cleanup_script, "Tidied, with Grüße.")
    run_task(
        directory, "Delete sales.csv", "delete('sales.csv')", "Deleted.", confirm=lambda request: Decision.postpone()
    )
    add_routine(
        run_task(directory, "Sum sales.csv into sum.txt", "write('sum.txt', total('sales.csv', 'Amount'))", "Done.")
    )


def add_routine(session):
    from desktop_agent import Routines, Schedule

    with Routines() as routines:
        routines.save(replace(routines.from_errand(session), name="Sum", when=Schedule("week", "17:30", 5)))


def replace_local_paths(data, directory):
    with contextlib.closing(sqlite3.connect(data / "chats.sqlite", isolation_level=None)) as db:
        for table in ("sessions", "errands"):
            db.execute(f"UPDATE {table} SET workspace = ?", (PLACEHOLDER_PATH,))
        db.execute("VACUUM")
    for file in [file for file in data.rglob("*") if file.is_file()]:
        if file.suffix in (".json", ".jsonl"):
            file.write_text(file.read_text().replace(str(directory), PLACEHOLDER_PATH))
        assert bytes(directory.parent) not in file.read_bytes(), file


def remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


with tempfile.TemporaryDirectory() as scratch:
    data = Path(scratch).resolve() / "data"
    directory = Path(scratch).resolve() / "Documents"
    os.environ["DESKTOP_AGENT_HOME"] = str(data)
    create_sample_data(directory)
    replace_local_paths(data, directory)
    with tarfile.open(Path(__file__).parents[1] / f"tests/stored/format-{len(MIGRATIONS)}.tar.gz", "x:gz") as archive:
        for part in (data, directory):
            archive.add(part, part.name, filter=remove_owner)
