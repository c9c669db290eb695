import asyncio

import pytest

from desktop_agent import ConflictError, Decision, RunStopped, call
from desktop_agent.core.changes import get_visible_changes
from tests.support.trees import ScriptedApprover, delete, move, read_texts, script, shell, write, write_files


def test_gate_file_creation_asks_only_above_limit(create_agent, directory):
    approver = ScriptedApprover(True)
    create_agent(write("a.txt"), "ok", confirm=approver).run("go")
    assert approver.requests == []
    create_agent([write(f"{index}.txt") for index in range(30)], "ok", confirm=approver).run("go")
    assert [len(request.changes) for request in approver.requests] == [30]


def test_request_lists_net_changes_with_losses_first(create_agent, directory):
    write_files(directory, {"edit.txt": "one\ntwo\n", "gone.txt": "", "old.txt": "o", "same.txt": "s"})
    steps = [write("new.txt"), write("scrap.txt"), move("old.txt", "sub/"), write("edit.txt", "one\n2\n")]
    diffs = []
    approver = ScriptedApprover(
        lambda request: diffs.extend(map(request.diff, get_visible_changes(request.changes))) or True
    )
    create_agent(steps, [delete("scrap.txt"), delete("gone.txt"), write("same.txt", "s")], "ok", confirm=approver).run(
        "go"
    )
    (request,) = approver.requests
    shown = [(change.kind, change.path) for change in get_visible_changes(request.changes)]
    assert shown == [("delete", "gone.txt"), ("edit", "edit.txt"), ("move", "sub/old.txt"), ("create", "new.txt")]
    assert diffs[1] == " one\n-two\n+2"


def test_refusal_changes_nothing_and_is_reported_to_model(create_agent, directory, home):
    write_files(directory, {"a.txt": "x"})
    subject = create_agent([delete("a.txt"), write("b.txt")], "Gone.", "I see.", confirm=lambda _: False)
    with pytest.raises(RunStopped) as stopped:
        subject.run("go")
    assert stopped.value.reason == "refused" and read_texts(directory) == {"a.txt": "x"} and subject.history() == []
    assert list((home / "blobs").iterdir()) == []
    subject.run("well?")
    assert "denied" in subject.model.prompts[-1].messages[-2].content


def test_repeated_refused_deletion_is_not_asked_again(create_agent, directory):
    write_files(directory, {"old.log": "x"})
    approver = ScriptedApprover(Decision.refuse("I need it"))
    subject = create_agent(delete("old.log"), "Gone.", delete("old.log"), "Gone.", confirm=approver)
    with pytest.raises(RunStopped):
        subject.run("go")
    assert len(approver.requests) == 1 and read_texts(directory) == {"old.log": "x"}
    assert "I need it" in subject.model.prompts[2].messages[-1].content


def test_refusal_with_reason_produces_new_draft(create_agent, directory):
    write_files(directory, {"old.log": "x"})
    approver = ScriptedApprover(Decision.refuse("archive it"), True)
    assert (
        create_agent(delete("old.log"), "Gone.", move("old.log", "archive/"), "Moved.", confirm=approver).run("go")
        == "Moved."
    )
    assert read_texts(directory) == {"archive/old.log": "x"}


def test_non_interactive_run_is_refused(create_agent, directory):
    write_files(directory, {"a.txt": "x"})
    with pytest.raises(RunStopped, match="nobody could be asked"):
        create_agent(delete("a.txt"), "Gone.", confirm=True).run("go")
    assert read_texts(directory) == {"a.txt": "x"}


def test_tool_arguments_cannot_skip_approval(create_agent, directory):
    write_files(directory, {"photos/a.jpg": "x"})
    approver = ScriptedApprover(False)
    with pytest.raises(RunStopped):
        create_agent(shell("rm -r photos", requires_approval=False, confirm=False), "Gone.", confirm=approver).run("go")
    assert approver.requests[0].commands == ("rm -r photos",) and read_texts(directory) == {"photos/a.jpg": "x"}


def test_edit_grant_excludes_deletions(create_agent, directory):
    write_files(directory, {"a.txt": "1", "b.txt": "1"})
    approver = ScriptedApprover(Decision.allow_for_chat())
    subject = create_agent(
        write("a.txt", "2"),
        "ok",
        write("a.txt", "3"),
        "ok",
        [write("a.txt", "4"), delete("b.txt")],
        "ok",
        confirm=approver,
    )
    assert [subject.run("go") and len(approver.requests) for _ in range(3)] == [1, 1, 2]


def test_partial_approval_applies_subset_and_reports_it(create_agent, directory):
    write_files(directory, {"a.txt": "a", "b.txt": "b"})
    subject = create_agent(
        [move("a.txt", "x/"), move("b.txt", "y/")],
        "Moved both.",
        confirm=ScriptedApprover(Decision.allow_only(["x/a.txt"])),
    )
    assert "Left undone" in subject.run("go")
    assert read_texts(directory) == {"x/a.txt": "a", "b.txt": "b"} and not (directory / "y").exists()


ZIP_AND_DELETE = script("make_zip('all.zip', files('*.txt'))\ndelete('*.txt')")


def test_declined_archive_keeps_originals(create_agent, directory):
    write_files(directory, {"a.txt": "a", "b.txt": "b"})
    with pytest.raises(RunStopped):
        create_agent(ZIP_AND_DELETE, "ok", confirm=ScriptedApprover(Decision.allow_only(["a.txt", "b.txt"]))).run("go")
    assert read_texts(directory) == {"a.txt": "a", "b.txt": "b"}


def test_archive_undo_restores_originals(create_agent, directory):
    write_files(directory, {"a.txt": "a", "b.txt": "b"})
    subject = create_agent(ZIP_AND_DELETE, "ok")
    subject.run("go")
    assert [path.name for path in directory.iterdir()] == ["all.zip"]
    subject.undo(["all.zip"])
    assert read_texts(directory) == {"a.txt": "a", "b.txt": "b"}


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".git/config", ".desktop-agent/environment.yaml", ".bashrc"])
def test_autorun_path_always_requires_approval(create_agent, directory, path):
    with pytest.raises(RunStopped):
        create_agent(write(path), "ok", confirm=False).run("go")
    assert read_texts(directory) == {}
    approver = ScriptedApprover(True)
    create_agent(write(path), "ok", confirm=approver).run("go")
    assert "by itself" in approver.requests[0].warnings[path]


def test_truncating_edit_warns_despite_grant(create_agent, directory):
    write_files(directory, {"a.txt": "1", "long.txt": "".join(f"line {index}\n" for index in range(300))})
    approver = ScriptedApprover(Decision.allow_for_chat())
    subject = create_agent(
        write("a.txt"), "ok", write("long.txt", "line 0\n(remaining lines as before)"), "ok", confirm=approver
    )
    subject.run("go"), subject.run("go")
    assert "Most of it would be lost" in approver.requests[1].warnings["long.txt"]


def test_confirm_always_asks_per_command(create_agent, directory):
    approver = ScriptedApprover(False)
    subject = create_agent(shell("touch a"), "No.", confirm="always", ask_with=approver)
    subject.run("go")
    assert (
        approver.requests[0].commands == ("touch a",)
        and "denied" in subject.model.last_result
        and read_texts(directory) == {}
    )


def test_file_edited_during_approval_is_not_overwritten(create_agent, directory):
    write_files(directory, {"a.txt": "old"})
    subject = create_agent(
        [write("a.txt", "agent"), write("b.txt")], "ok", confirm=lambda _: (directory / "a.txt").write_text("new") > 0
    )
    with pytest.raises(RunStopped, match=r"a\.txt has changed"):
        subject.run("go")
    assert read_texts(directory) == {"a.txt": "new"}
    asyncio.run(subject.keep_draft(subject.history()[0].id, skip_conflicts=True))
    assert read_texts(directory) == {"a.txt": "new", "b.txt": "x"}


@pytest.mark.parametrize(("user_content", "is_applied"), [("old", True), ("new", False)])
def test_conflict_detection_compares_content(create_agent, directory, user_content, is_applied):
    def user() -> None:
        (directory / "a.txt").write_text(user_content)

    write_files(directory, {"a.txt": "old"})
    subject = create_agent(
        call("read_file", path="a.txt"),
        call("user"),
        write("a.txt", "agent"),
        "ok",
        tools=["read_file", "write_file", user],
    )
    list(subject.stream("go"))
    assert read_texts(directory) == {"a.txt": "agent" if is_applied else user_content}


@pytest.mark.parametrize("lock_file", ["~$3.txt", ".~lock.3.txt#"])
def test_open_document_blocks_all_changes_until_retry(create_agent, directory, lock_file):
    write_files(directory, {f"{index}.txt": "old" for index in range(5)} | {lock_file: ""})
    subject = create_agent([write(f"{index}.txt", "new") for index in range(5)], "ok")
    with pytest.raises(RunStopped, match="Close it, then Retry"):
        subject.run("go")
    assert "new" not in read_texts(directory).values()
    with pytest.raises(ConflictError):
        asyncio.run(subject.keep_draft(subject.history()[0].id))
    (directory / lock_file).unlink()
    asyncio.run(subject.keep_draft(subject.history()[0].id))
    assert set(read_texts(directory).values()) == {"new"}


def test_lock_files_are_never_moved_or_deleted(create_agent, directory):
    write_files(directory, {"~$other.docx": "", "a.txt": "a"})
    create_agent(shell("mkdir old && mv ./*.* old"), "ok").run("go")
    assert read_texts(directory) == {"~$other.docx": "", "old/a.txt": "a"}
