"""What the client sends to /api/chat and how it reads the stream, against the behaviour of Ollama's source."""

import itertools
import math
import random

import pytest

from desktop_agent.core.messages import Call, Message, Prompt
from desktop_agent.models.ollama import catalogue
from desktop_agent.models.ollama.chat_request import THINKING_TOKEN_BUDGET
from desktop_agent.models.ollama.client import OllamaModel
from tests.support.fake_ollama import DONE, make_call_chunks, make_text_chunks

QUESTION = [Message("user", "hi")]
SCHEMA = {"type": "object", "properties": {"paid": {"type": "boolean"}}}
TOOL = {"type": "function", "function": {"name": "read_file"}}
THINKING = ("completion", "tools", "thinking")
OPEN_THINK_TEMPLATE = "{{ range .Messages }}<|im_start|>assistant\n<think>\n{{ end }}\n{{- end }}"


def make_chunk(content, tokens=None, probability=0.5, field="content"):
    logprob = math.log(probability)
    entries = [
        {"token": token, "logprob": logprob, "top_logprobs": [{"token": token, "logprob": logprob}]}
        for token in ([content] if tokens is None else tokens)
    ]
    return {"message": {field: content}, "logprobs": entries}


async def send(ollama, chunks, messages=QUESTION, on_chunk=lambda *_: None, **options):
    ollama.replies = [chunks]
    return await OllamaModel("big:8b", ollama.host, None, None).reply(Prompt(messages, **options), on_chunk)


@pytest.mark.parametrize("options", [{"temperature": 0}, {"schema": SCHEMA}, {"tools": [TOOL]}])
async def test_code_and_structured_output_disable_all_penalties(ollama, options):
    await send(ollama, make_text_chunks("ok"), **options)
    sent = ollama.chats[0]["options"]
    assert (sent["repeat_penalty"], sent["presence_penalty"], sent["frequency_penalty"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({}, False),
        ({"template": "{{ if .Think }}<think>{{ end }}"}, False),
        ({"template": "<think>\n\n</think>\n"}, False),
        ({"model_info": {"general.architecture": "gptoss"}}, "low"),
        ({"template": OPEN_THINK_TEMPLATE}, True),
        ({"modelfile": "FROM x\nPARSER qwen3-vl-thinking\n"}, True),
        ({"model_info": {"general.finetune": "Thinking"}}, True),
        ({"remote_host": "https://ollama.com"}, None),
    ],
)
async def test_local_model_thinks_as_little_as_it_can(ollama, properties, expected):
    ollama.add("big:8b", "8B", capabilities=THINKING, **properties)
    await send(ollama, make_text_chunks("ok"))
    assert ollama.chats[0].get("think") == expected


async def test_thinking_is_replayed_only_within_current_task(ollama):
    reply = await send(ollama, [{"message": {"thinking": "Read it."}}, *make_call_chunks("read_file", {})])
    step = [Message("assistant", "", reply.calls, state=reply.state), Message("tool", "x", answers=Call("a", {}))]
    await send(ollama, make_text_chunks("ok"), [*QUESTION, *step, *QUESTION, *step])
    thinking = [message.get("thinking") for message in ollama.chats[1]["messages"]]
    assert thinking == [None, None, None, None, "Read it.", None]


async def test_classification_by_always_thinking_model_reads_first_answer_token(ollama):
    ollama.add("big:8b", "8B", capabilities=THINKING, template=OPEN_THINK_TEMPLATE)
    thinking = [make_chunk("Okay", field="thinking"), make_chunk("", ["</think>"])]
    reply = await send(ollama, [*thinking, make_chunk("edit"), make_chunk("."), DONE], max_tokens=1, weigh=True)
    assert ollama.chats[0]["options"]["num_predict"] == 1 + THINKING_TOKEN_BUDGET
    assert (reply.text, reply.choices) == ("edit", {"edit": 0.5})


async def test_schema_tokens_exclude_thinking(ollama):
    ollama.add("big:8b", "8B", capabilities=THINKING, template=OPEN_THINK_TEMPLATE)
    chunks = [make_chunk('"paid": false', field="thinking"), make_chunk('{"paid":'), make_chunk(" true}"), DONE]
    reply = await send(ollama, chunks, schema=SCHEMA, weigh=True, think=False, needs_alternatives=True)
    assert ollama.chats[0]["format"] == SCHEMA
    assert ollama.chats[0]["top_logprobs"] > 1
    assert [token.alternatives for token in reply.tokens] == [{'{"paid":': 0.5}, {" true}": 0.5}]
    assert reply.confidence == pytest.approx(0.25)


@pytest.mark.parametrize(("version", "is_in_prompt"), [("0.31.1", True), ("0.31.2", False)])
async def test_schema_is_added_to_prompt_where_server_drops_format(ollama, version, is_in_prompt):
    ollama.version = version
    ollama.add("big:8b", "8B", capabilities=THINKING, modelfile="PARSER qwen3.5\n")
    await send(ollama, make_text_chunks("{}"), schema=SCHEMA, think=False)
    assert ('"paid"' in ollama.chats[0]["messages"][-1]["content"]) == is_in_prompt


async def test_leaked_thinking_is_stripped_and_enables_server_parsing(ollama):
    ollama.add("big:8b", "8B", capabilities=THINKING)
    ollama.replies = [make_text_chunks("Let me see.\n</th", "ink>\n\nParis")]
    model = OllamaModel("big:8b", ollama.host, None, None)
    assert (await model.reply(Prompt(QUESTION), lambda *_: None)).text == "Paris"
    await model.reply(Prompt(QUESTION), lambda *_: None)
    assert [request["think"] for request in ollama.chats] == [False, True]


@pytest.mark.parametrize("text", ["The tag `</think>` ends it.", "```python\nwrite('a', 'x </think>')\n```"])
async def test_quoted_closing_tag_is_kept(ollama, text):
    assert (await send(ollama, make_text_chunks(text))).text == text


@pytest.mark.parametrize(
    "chunks",
    [
        make_text_chunks("a", "b"),
        [make_chunk("a"), make_chunk("b", []), make_chunk("c"), DONE],
        [make_chunk("a"), make_chunk("bc", ["c"]), DONE],
        [make_chunk("東"), make_chunk("京", []), DONE],
    ],
    ids=["absent", "speculative", "held back", "non-ASCII"],
)
async def test_absent_or_partial_logprobs_give_unknown_confidence(ollama, chunks):
    reply = await send(ollama, chunks, weigh=True)
    assert reply.tokens == ()
    assert reply.confidence is None


async def test_character_split_across_tokens_keeps_confidence(ollama):
    reply = await send(ollama, [make_chunk("a"), make_chunk("東", ["\ufffd", "\ufffd"]), DONE], weigh=True)
    assert reply.confidence == pytest.approx(0.125)
    assert "".join(token.text for token in reply.tokens) == "a東"


@pytest.mark.parametrize("seed", range(8))
async def test_stop_string_ignored_by_server_is_applied_in_client(ollama, seed):
    text = "a\n`b\n``c\n```\nnever shown"
    cuts = [0, *sorted(random.Random(seed).sample(range(1, len(text)), 8)), len(text)]
    streamed = []
    chunks = make_text_chunks(*(text[start:end] for start, end in itertools.pairwise(cuts)))
    reply = await send(ollama, chunks, on_chunk=lambda _, piece: streamed.append(piece), stop=["\n```\n"])
    assert reply.text == "".join(streamed) == "a\n`b\n``c"
    assert not reply.cut_off


def test_parameter_size_missing_from_tags_comes_from_show(ollama):
    ollama.add("mlx:27b", "27B")
    answer = ollama.handle_api_request
    tags = {"models": [ollama.models["big:8b"], {"name": "mlx:27b", "details": {"parameter_size": ""}}]}
    ollama.handle_api_request = lambda path, *rest: (200, [tags]) if path == "/api/tags" else answer(path, *rest)
    assert [model.billions for model in catalogue.list_models()] == [27, 8]
