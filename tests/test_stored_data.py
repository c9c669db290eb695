"""Data directories that earlier versions wrote. `scripts/stored_data.py` adds one; none is ever changed or removed."""

import contextlib
import sqlite3
import tarfile
from pathlib import Path

import pytest

from desktop_agent import Agent, Routines, Schedule, ScriptedModel, config
from desktop_agent.api import Data
from desktop_agent.storage.database import MIGRATIONS
from tests.support.trees import read_texts

ARCHIVE_DIRECTORY = Path(__file__).with_name("stored")
FORMAT_VERSIONS = sorted(
    int(file.name.removeprefix("format-").partition(".")[0]) for file in ARCHIVE_DIRECTORY.glob("*.tar.gz")
)


def extract_archive(version, destination):
    """Extract the archive, and replace its workspace path /Documents with the extracted directory."""
    with tarfile.open(ARCHIVE_DIRECTORY / f"format-{version}.tar.gz") as archive:
        archive.extractall(destination, filter="data")
    directory = destination / "Documents"
    with contextlib.closing(sqlite3.connect(destination / "data/chats.sqlite")) as db, db:
        assert db.execute("PRAGMA user_version").fetchone() == (version,)
        for table in ("sessions", "errands"):
            db.execute(f"UPDATE {table} SET workspace = ?", (str(directory),))
    for file in destination.glob("data/routines/*.json"):
        file.write_text(file.read_text().replace("/Documents", directory.as_posix()))
    return directory


def test_current_format_has_archive():
    assert len(MIGRATIONS) in FORMAT_VERSIONS, "run scripts/stored_data.py"


@pytest.mark.parametrize("version", FORMAT_VERSIONS)
def test_stored_chats_resume_and_task_can_be_undone(version, tmp_path):
    directory = extract_archive(version, tmp_path)
    settings = config.read_settings()
    assert (settings.model, settings.undo_quota_mb) == ("ollama/qwen3:4b", 2000)
    with Data() as data:
        exported = [data.export_chat(session.id) for session in data.sessions.all()]
        (hit,) = data.search_chats("Grüße")
    assert len(exported) == 3 and "Deleted old.log" in exported[-1]
    with Agent(model=(model := ScriptedModel("Yes.")), session=hit.session) as agent:
        agent.run("Was that all?")
        assert "Tidied, with Grüße." in [message.content for message in model.prompts[0].messages]
        before = read_texts(directory)
        task_id = agent.history()[-1].id
        agent.undo(errand=task_id)
        assert (
            read_texts(directory).items()
            >= {"notes.txt": "Rent: 900\n", "old.log": "stale\n", "scan.dat": "scan\n"}.items()
        )
        assert not (directory / "new.txt").exists() and not (directory / "Scans").exists()
        agent.redo(errand=task_id)
        assert read_texts(directory) == before


@pytest.mark.parametrize("version", [version for version in FORMAT_VERSIONS if version >= 3])
async def test_stored_routine_runs_and_pending_draft_applies(version, tmp_path):
    directory = extract_archive(version, tmp_path)
    (directory / "sum.txt").unlink()
    async with Routines(quiet=0) as routines, Agent(workspace=directory, confirm=False) as agent:
        routine = routines.get("Sum")
        assert routine.when == Schedule("week", "17:30", 5) and (await routines.arun(routine)).replayed
        assert (directory / "sum.txt").read_text() == "3"
        (draft,) = (receipt for receipt in agent.history() if not receipt.landed)
        assert (await agent.keep_draft(draft.id)).landed and not (directory / "sales.csv").exists()
