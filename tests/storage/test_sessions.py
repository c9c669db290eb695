"""Saved chats: pagination, search, truncation, export and unsent text."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.api import Data
from desktop_agent.config import get_attachments_directory
from desktop_agent.core.events import ChangesEvent, FinalAnswerEvent, UserEvent
from desktop_agent.storage.database import MIGRATIONS
from tests.support.chats import save_chat
from tests.support.trees import read_texts, write, write_files


@pytest.fixture
def data():
    with closing(Data()) as instance:
        yield instance


def test_pages_of_any_size_concatenate_to_transcript(data, directory):
    save_chat(data, "a", directory, [(f"q{index}", f"a{index}") for index in range(12)])
    save_chat(data, "b", directory, [("other", "chat")])
    for size in range(1, 14):
        pages = [data.sessions.transcripts.page("a", size)]
        while pages[0].earlier:
            pages.insert(0, data.sessions.transcripts.page("a", size, pages[0].earlier))
        assert [entry for page in pages for _, entry in page.entries] == data.sessions.get_transcript("a")
        assert all(0 < len(page.entries) <= size * 2 for page in pages)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("INVOIC", ["tax"]),
        ("march invoices", ["tax"]),
        ("ÜBERSICHT", ["trip"]),
        ("日本", ["trip"]),
        ("e", ["trip", "tax"]),
        ("holiday", ["trip"]),
        ('"50%" OR', []),
        ("50%", ["tax"]),
        ("march 日本", []),
        (" ", []),
    ],
)
def test_search_matches_titles_requests_and_answers(data, directory, query, expected):
    save_chat(data, "tax", directory, [("Add these up", "The invoices of March are 50% higher.")])
    save_chat(data, "trip", directory, [("Plan", "Eine Übersicht"), ("私は日本へ行く", "ok")])
    data.rename_chat("trip", "Holiday")
    assert [hit.session for hit in data.search_chats(query)] == expected


@settings(max_examples=40)
@given(st.text(st.characters(codec=None), max_size=12), st.text(st.characters(categories=["L", "N", "P"]), min_size=1))
def test_search_accepts_any_text_and_finds_any_word(data, directory, arbitrary_text, word):
    save_chat(data, "a", directory, [("x", f"a{word}z {arbitrary_text}")])
    data.search_chats(arbitrary_text)
    assert [hit.session for hit in data.search_chats(word)] == ["a"]
    data.delete_chat("a")
    assert data.search_chats(word) == []


def test_truncated_task_leaves_prompt_and_can_be_undone(create_agent, data, directory):
    chat = create_agent("One.", write("a.txt"), "Two.", "Three.")
    chat.run("first")
    chat.run("second")
    data.cut_chat(chat.session.id, data.sessions.transcripts.get_last_request_id(chat.session.id))
    assert data.sessions.get_transcript(chat.session.id) == [UserEvent("first"), FinalAnswerEvent("One.")]
    assert data.search_chats("second") == []
    chat.run("third")
    prompt_text = "\n".join(message.content for message in chat.model.prompts[-1].messages)
    assert "first" in prompt_text and "second" not in prompt_text and "withdrawn did this: Created a.txt" in prompt_text
    chat.undo()
    assert read_texts(directory) == {}


def test_draft_left_by_crash_is_on_last_page(create_agent, data):
    chat = create_agent(write("a.txt"), "Made.")
    chat.run("go")
    with closing(sqlite3.connect(data.folder / "chats.sqlite")) as db, db:
        db.execute("DELETE FROM entries WHERE kind = 'ChangesEvent'")
    assert isinstance(data.sessions.transcripts.page(chat.session.id, 1).entries[-1][1], ChangesEvent)


def test_long_chat_prompt_contains_most_recent_messages(create_agent, data, directory):
    save_chat(data, "long", directory, [(f"q{index}", "a") for index in range(350)])
    chat = create_agent("ok", session="long", tools=[])
    chat.run("more")
    user_messages = [message.content for message in chat.model.prompts[0].messages if message.role == "user"]
    assert (user_messages[0], len(user_messages)) == ("q200", 151)


def test_chat_export_rename_unsent_text_and_deletion(create_agent, data):
    chat = create_agent(write("a.txt"), "Made.")
    chat.run("Make a file")
    session = chat.session.id
    data.rename_chat(session, " My\nfile ")
    exported = data.export_chat(session)
    assert exported.startswith("# My file\n\n## You\n\nMake a file") and exported.endswith("- Created a.txt\n\nMade.\n")
    with pytest.raises(ValueError, match="cannot be empty"):
        data.rename_chat(session, " ")
    data.sessions.save_unsent(session, unsent := UserEvent("half \ud83d", ("/a.png",)))
    assert data.sessions.get_unsent(session) == unsent
    write_files(get_attachments_directory(), {f"{session}/pasted.png": "x", "other/kept.png": "x"})
    data.delete_chat(session)
    data.delete_chat("")
    assert read_texts(get_attachments_directory()) == {"other/kept.png": "x"} and data.sessions.get_unsent(
        session
    ) == UserEvent("")
    with pytest.raises(ValueError, match="no saved session"):
        data.export_chat(session)


def test_version_1_database_supports_search_and_truncation(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "chats.sqlite")) as db, db:
        db.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        db.execute("INSERT INTO sessions VALUES ('old', 'Title', '/', 1, 0, 0)")
        for text in ("apples", "pears"):
            message = {"role": "user", "content": text, "calls": [], "answers": None}
            db.execute("INSERT INTO messages VALUES (NULL, 'old', ?)", (json.dumps(message),))
            db.execute("INSERT INTO entries VALUES (NULL, 'old', 'UserEvent', ?)", (json.dumps({"content": text}),))
    with closing(Data()) as data:
        (hit,) = data.search_chats("pear")
        data.cut_chat("old", hit.entry)
        assert hit.excerpt == "pears" and [message.content for message in data.sessions.get_messages("old")] == [
            "apples"
        ]
