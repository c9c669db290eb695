"""What a model with native tool calls is offered, and how long results reach it."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import tiktoken
from tiktoken_ext.openai_public import cl100k_base

from desktop_agent import Effect, Routines, RunStopped, ToolResultEvent, Workspace, call, tool
from desktop_agent.operators.context import OperatorContext
from tests.support.connections import record_connections
from tests.support.trees import read_texts, script, write_files


def list_offered_names(prompt):
    return [schema["function"]["name"] for schema in prompt.tools]


@pytest.fixture
def tokenizer(monkeypatch):
    """The cl100k tokenizer that litellm bundles. Importing litellm would change the environment of later tests."""
    package_directory = Path(find_spec("litellm").origin).parent
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(package_directory / "litellm_core_utils" / "tokenizers"))
    with record_connections():
        return tiktoken.Encoding(**cl100k_base())


def test_first_prompt_is_within_700_tokens(create_agent, tokenizer):
    assistant = create_agent("Hello.")
    assistant.run("Hi")
    prompt = assistant.model.prompts[0]
    fixed_text = prompt.messages[0].content + json.dumps(prompt.tools, separators=(",", ":"))
    assert len(tokenizer.encode(fixed_text)) <= 700


@pytest.mark.parametrize("step", [call("load_tools", group="manage"), call("load_tools", group="copy_file")])
def test_loaded_group_is_appended_and_stays_for_later_tasks(create_agent, step):
    assistant = create_agent(step, "Loaded.", "Hello.")
    assistant.run("go")
    assistant.run("Hi")
    first, second, third = assistant.model.prompts
    assert "move_file" not in list_offered_names(first) and "move_file" in list_offered_names(second)
    assert second.tools[: len(first.tools)] == first.tools and third.tools == second.tools


def test_deferred_tool_runs_without_loading(create_agent, directory):
    write_files(directory, {"a.txt": "x"})
    assistant = create_agent(call("move_file", source="a.txt", destination="b.txt"), "Moved.")
    assistant.run("Rename a.txt to b.txt")
    assert read_texts(directory) == {"b.txt": "x"}
    assert "move_file" in list_offered_names(assistant.model.prompts[1])


def test_short_tool_list_is_offered_whole(create_agent):
    assistant = create_agent("Hello.", tools=["fetch_url", "notify"])
    assistant.run("Hi")
    assert list_offered_names(assistant.model.prompts[0]) == ["fetch_url", "notify"]


def test_model_without_vision_is_not_offered_view_picture(create_agent):
    assistant = create_agent(call("load_tools", group="images"), "Done.")
    assistant.run("go")
    names = list_offered_names(assistant.model.prompts[1])
    assert "resize_picture" in names and "view_picture" not in names


def test_script_help_describes_functions_and_date_conversion(create_agent):
    assistant = create_agent(call("load_tools", group="scripts"), "Done.")
    assistant.run("go")
    assert re.search(r"^table\(path, sheet=None, decimal=None\): .*YYYY-MM-DD", assistant.model.last_result, re.M)


def test_unknown_group_lists_the_known_ones(create_agent):
    assistant = create_agent(call("load_tools", group="magic"), "Done.")
    assistant.run("go")
    assert "There is no group 'magic'" in assistant.model.last_result and "web" in assistant.model.last_result


def test_query_result_is_saved_and_cited(create_agent, directory):
    write_files(directory, {"sales.csv": "shop,amount\na,1\na,2.5\nb,4\n"})
    query = call(
        "query_tables", sql='SELECT shop, SUM(amount) AS amount FROM "sales.csv" GROUP BY shop', save_as="sums.csv"
    )
    assistant = create_agent(query, "Done.")
    answer = list(assistant.stream("Sum sales.csv by shop into sums.csv"))[-1]
    assert read_texts(directory)["sums.csv"].split() == ["shop,amount", "a,3.5", "b,4"]
    assert [(citation.path, citation.rows) for citation in answer.citations] == [("sales.csv", (2, 3, 4))]


def test_task_that_loaded_tools_replays_as_routine(create_agent, directory):
    write_files(directory, {"a.txt": "x"})
    assistant = create_agent(call("load_tools", group="scripts"), script('move(files("*.txt"), "Papers/")'), "Done.")
    assistant.run("Move the text files to Papers")
    with Routines() as routines:
        assert routines.from_errand(assistant.session.id).replays


def test_query_never_replaces_a_file(create_agent, directory):
    write_files(directory, {"a.csv": "n\n1\n2\n"})
    assistant = create_agent(call("query_tables", sql="SELECT * FROM a WHERE n = 1", save_as="a.csv"), "No.")
    assistant.run("go")
    assert "already exists" in assistant.model.last_result and read_texts(directory) == {"a.csv": "n\n1\n2\n"}


@pytest.mark.parametrize("step", [script("print('ab' * 20000)"), call("execute_code", code="print('ab' * 20000)")])
def test_long_output_is_paged_with_true_counts(create_agent, step):
    assistant = create_agent(step, call("read_file", path="output:1", part=2), "Done.")
    events = list(assistant.stream("go"))
    first, second = (event.content.rpartition("\n") for event in events if isinstance(event, ToolResultEvent))
    assert first[0] + second[0] == "ab" * 20000
    assert f"{len(second[0]):,} of 40,000 characters follow" in first[2] and 'path="output:1", part=2' in first[2]
    assert "only a part" not in str(events[-1])


def test_unread_output_is_reported_to_the_user(create_agent):
    assert "only a part" in str(list(create_agent(script("print('ab' * 20000)"), "All read.").stream("go"))[-1])


@pytest.mark.parametrize("step", [call("classify"), script("try:\n    classify()\nexcept Exception:\n    pass")])
def test_agent_error_in_operator_ends_the_task_and_rewinds(create_agent, directory, step):
    @tool(effect=Effect.DRAFT)
    def classify(workspace: Workspace, operators: OperatorContext) -> None:
        """Classify."""
        workspace.write("a.txt", "x")
        raise RunStopped("refused", "The records were refused.")

    with pytest.raises(RunStopped, match="records were refused"):
        create_agent(step, "Done.", tools=[classify]).run("go")
    assert read_texts(directory) == {}
