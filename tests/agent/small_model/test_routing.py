import pytest

from tests.support.trees import block, read_texts, write_files


def test_classifier_outweighs_an_unsure_model(create_keyed_agent, directory):
    write_files(directory, {"a.txt": "1"})
    agent = create_keyed_agent("rename_files", intent={"action": "copy"})
    agent.model.rivals = ["copy_files"]
    agent.model.rival_probability = 0.2
    agent.run("a.txt as b.txt")
    assert read_texts(directory) == {"a.txt": "1", "b.txt": "1"}


def test_new_file_is_made_although_the_model_says_edit(create_keyed_agent, directory):
    write_files(directory, {"trips.csv": "Km\n5\n80\n"})
    agent = create_keyed_agent("edit_content", values={"sql": "SELECT * FROM trips WHERE km > 50"})
    agent.run("Pull the trips over 50 km into long.csv")
    assert read_texts(directory)["trips.csv"] == "Km\n5\n80\n"
    assert (directory / "long.csv").read_text("utf-8-sig").split() == ["Km", "80"]


def test_script_prompt_shows_result_of_earlier_plan_and_not_its_call(create_keyed_agent):
    agent = create_keyed_agent("write_document", texts=["good morning", block("print(6 * 7)"), "It is 42."])
    agent.run("Create note.txt that says good morning")
    agent.model.choices = ("run_script", "separate task")
    assert agent.run("Multiply six by seven") == "It is 42."
    contents = [message.content for message in agent.model.prompts[-1].messages]
    assert "Done." in contents
    assert not any("compose_document" in content for content in contents)


def test_new_file_that_needs_no_input_is_written_and_not_scripted(create_keyed_agent, directory):
    agent = create_keyed_agent("run_script", texts=["print(1)"])
    agent.model.rivals = ["write_document"]
    agent.model.rival_probability = 0.1
    agent.run("Make a program one.py that prints 1")
    assert read_texts(directory) == {"one.py": "print(1)\n"}


def test_script_that_leaves_out_the_named_file_is_not_a_success(create_keyed_agent, directory):
    write_files(directory, {"in.txt": "1"})
    agent = create_keyed_agent("run_script", texts=[block("print(1)"), *["It printed 1."] * 5])
    assert "No file was changed" in agent.run("Double each number of in.txt into out.txt")


def test_external_action_is_declined(create_keyed_agent):
    final_event = list(create_keyed_agent("general_chat", "outside the computer").stream("Ring the garage"))[-1]
    assert final_event.content.startswith("I cannot do that")
    assert final_event.doubts


@pytest.mark.parametrize(
    ("action", "rival"), [("edit_content", "answer_question"), ("answer_question", "edit_content")]
)
def test_possible_question_changes_nothing(create_keyed_agent, directory, action, rival):
    write_files(directory, {"note.txt": "Take 5 mg."})
    agent = create_keyed_agent(action, "to be changed", texts=["Take 5 mg."])
    agent.model.rivals = [rival]
    agent.model.rival_probability = 0.8
    assert agent.run("They changed it last week. How much now?") == "Take 5 mg."


def test_example_reply_is_dropped_from_free_text(create_keyed_agent, directory):
    write_files(directory, {"note.txt": "Take 5 mg."})
    assert create_keyed_agent("answer", texts=["answer_question\nTake 5 mg."]).run("Dose in note.txt?") == "Take 5 mg."


def test_action_that_is_the_likeliest_token_is_kept_whatever_its_share(create_keyed_agent):
    agent = create_keyed_agent("run_script", "general knowledge", texts=["Unknown."])
    agent.model.rivals = ["The", "It", "Unfortunately"]
    agent.model.rival_probability = 0.9
    agent.run("How many marks do I lose?")
    assert "(Reply in words.)" not in agent.model.prompts[-1].messages[-1].content


@pytest.mark.parametrize(("request_text", "expected_doubt"), [("Fix the rent note", True), ("Fix rent.txt", False)])
def test_change_to_a_file_that_the_model_chose_is_flagged(create_keyed_agent, directory, request_text, expected_doubt):
    write_files(directory, {"rent.txt": "Due in Mai", "other.txt": "Nothing"})
    answer = create_keyed_agent("edit_content", "rent.txt", texts=["Due in May"]).run(request_text)
    assert read_texts(directory)["rent.txt"] == "Due in May"
    assert ("check that rent.txt is the file you mean" in answer) == expected_doubt


def test_general_question_that_the_files_do_not_answer_is_marked_as_the_models(create_keyed_agent, directory):
    write_files(directory, {"note.txt": "Buy milk."})
    agent = create_keyed_agent("answer_question", "general knowledge", texts=["NOT STATED", "The Nile."])
    final_event = list(agent.stream("Which river is longest?"))[-1]
    assert final_event.content.startswith("The Nile.")
    assert final_event.doubts == (
        "I could not find that in the files.",
        "This answer is from the model, not from your files.",
    )
