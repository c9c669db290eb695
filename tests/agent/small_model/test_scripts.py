import pytest

import desktop_agent as da
from desktop_agent import RunStopped
from tests.support.trees import block, read_texts, write_files

SCRIPTS_ONLY = ["list_files", "read_file", "search_files", "write_file", "edit_file", "move_file", "delete_file"]


def test_script_is_not_streamed_and_receipt_is_the_answer(create_agent, directory):
    events = list(create_agent(block("write('a.txt', 'hi')"), small=True).stream("Make a.txt"))
    assert events[-1].content == "Created a.txt."
    assert read_texts(directory) == {"a.txt": "hi"}
    assert not any(isinstance(event, da.TextEvent) for event in events)


def test_failed_attempt_is_rewound_and_left_out_of_history(create_agent, directory):
    agent = create_agent(block("write('junk.txt', 'x')\n1/0"), block("print(6 * 7)"), "It is 42.", small=True)
    assert agent.run("go") == "It is 42."
    assert read_texts(directory) == {}
    assert "ZeroDivisionError" in agent.model.prompts[1].messages[-1].content
    assert not any("junk" in message.content for message in agent.model.prompts[2].messages)


def test_selector_gives_up_when_an_error_repeats(create_agent):
    agent = create_agent(*[block("1/0")] * 9, small=True)
    with pytest.raises(RunStopped, match="could not do this") as stopped:
        agent.run("go")
    assert (stopped.value.reason, len(agent.model.prompts)) == ("gave_up", 2)


def test_retry_does_not_repeat_an_outside_act(create_agent):
    calls = []

    def ring() -> None:
        """Ring the bell."""
        calls.append(1)

    agent = create_agent(block("ring()\n1/0"), "It rang.", small=True, tools=[ring])
    agent.run("go")
    assert calls == [1]
    assert "ring(): Ring the bell." in agent.model.prompts[0].messages[-1].content
    assert "ring()" in agent.model.prompts[1].messages[-2].content


def test_question_cannot_delete_without_approval(create_agent, directory):
    write_files(directory, {"keep.csv": "1"})
    agent = create_agent(*[block("delete('keep.csv')")] * 6, small=True, intent="answer", tools=SCRIPTS_ONLY)
    with pytest.raises(RunStopped, match="needs a yes"):
        agent.run("What does my mail say?")
    assert read_texts(directory) == {"keep.csv": "1"}


def test_claim_of_success_without_change_is_doubted(create_agent):
    final_event = list(
        create_agent(*["All done."] * 5, small=True, intent="move", tools=SCRIPTS_ONLY).stream("Tidy up")
    )[-1]
    assert final_event.doubts == ("No file was changed.",)


def test_loss_of_unnamed_file_needs_approval(create_agent, directory):
    write_files(directory, {"readme.txt": "Hello"})
    with pytest.raises(RunStopped, match="needs a yes"):
        create_agent(*[block("write('readme.txt', 'x')")] * 9, small=True).run("Shorten gone.txt")
    assert read_texts(directory) == {"readme.txt": "Hello"}


def test_bulk_deletion_with_unknown_confidence_needs_approval(create_keyed_agent, directory):
    write_files(directory, {"a.log": "1", "b.log": "2"})
    with pytest.raises(RunStopped, match="needs a yes"):
        create_keyed_agent("run_script", texts=[block("delete(files())")] * 2).run("Clear up")
    assert len(read_texts(directory)) == 2


def test_unsupported_figure_is_retried(create_agent, directory):
    write_files(directory, {"n.txt": "17\n25\n"})
    assert (
        create_agent("It is 43.", block("print(17 + 25)"), "It is 42.", small=True).run("Add up n.txt") == "It is 42."
    )


def test_question_with_choices_changes_nothing(create_agent, directory):
    final_event = list(create_agent(block("write('a', 'x')\nask('Which?', ['May', 'June'])"), small=True).stream("go"))[
        -1
    ]
    assert (final_event.content, final_event.choices, read_texts(directory)) == ("Which?", ("May", "June"), {})


def test_answer_lists_unread_files_and_cites_the_source(create_agent, directory):
    write_files(directory, {"a.txt": "The rent is 900.", "bad.pdf": "%PDF nonsense"})
    final_event = list(
        create_agent(block("print(search('rent'), read('a.txt'))"), "900 a month.", small=True).stream("Rent?")
    )[-1]
    assert (final_event.sources, final_event.unread) == (("a.txt",), ("bad.pdf",))
    assert "1 could not be read" in final_event.content
    assert final_event.citations == (da.Citation("a.txt", "The rent is 900."),)
