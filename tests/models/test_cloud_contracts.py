"""What each provider's API requires of a request, checked on the bytes that litellm sends to a loopback server."""

import json
import subprocess
import sys

import pytest

from desktop_agent import AgentError, Config
from desktop_agent.core.errors import BadReplyError, ContextFullError, ModelError
from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models.cloud import providers
from desktop_agent.models.cloud.client import CloudModel
from tests.support.fake_cloud import (
    build_anthropic_reply,
    build_delta,
    build_gemini_reply,
    build_openai_reply,
    build_responses_reply,
    build_text_reply,
    call_pieces,
)

WRITE_ARGUMENTS = {"path": "hi.txt", "content": "hi"}
SCHEMA = {
    "type": "object",
    "properties": {"vendors": {"type": "array", "items": {"type": "string"}, "maxItems": 3}},
    "required": ["vendors"],
    "additionalProperties": False,
}
SCHEMA_REPLY = '{"vendors": ["Acme"]}'
BINDING_ERROR = (
    "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)
OPENROUTER_ENTRY = {
    "id": "acme/chat",
    "context_length": 200_000,
    "architecture": {"input_modalities": ["text", "image"]},
    "top_provider": {"context_length": 65536, "max_completion_tokens": 1000},
    "supported_parameters": ["tools", "temperature"],
}


async def send_prompt(model, **options):
    if isinstance(model, str):
        model = CloudModel(model, Config())
    return await model.reply(Prompt([Message("user", "Hello")], **options), lambda kind, text: None)


def make_token_overflow(limit, requested):
    return 413, f"Request too large for model `m` on tokens per minute (TPM): Limit {limit}, Requested {requested}, "


def make_gemini_rate_limit(quota_id):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s"},
    ]
    message = "You exceeded your current quota"
    return 429, {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}


@pytest.mark.parametrize("model", ["openai/gpt-5.4-mini", "openai/gpt-5.3-codex", "azure/gpt-5.4-mini"])
def test_responses_api_request_disables_storage_and_strict_tools(remote_providers, chat, model):
    remote_providers.replies = [
        build_responses_reply(call=("write_file", WRITE_ARGUMENTS)),
        build_responses_reply("Done"),
    ]
    assert chat(model).run("go") == "Done"
    assert all("/responses" in url for url, *_ in remote_providers.requests)
    assert [request["store"] for request in remote_providers.chats] == [False, False]
    assert {tool["strict"] for tool in remote_providers.chats[0]["tools"]} == {False}
    assert not any("id" in item for item in remote_providers.chats[1]["input"]), (
        "an item id refers to an unstored response"
    )


@pytest.mark.parametrize("model", ["openai/gpt-4o", "openai/next-model", "azure/my-deployment"])
async def test_openai_chat_request_uses_max_completion_tokens_and_disables_storage(remote_providers, model):
    await send_prompt(model, max_tokens=700)
    (request,) = remote_providers.chats
    assert request["max_completion_tokens"] == 700
    assert request["store"] is False
    assert "max_tokens" not in request


async def test_store_rejected_by_openai_is_never_dropped(remote_providers):
    remote_providers.replies = [(400, "Unknown parameter: 'store'."), build_text_reply("ok")]
    with pytest.raises(ModelError, match="store"):
        await send_prompt("openai/gpt-4o")
    assert len(remote_providers.chats) == 1


async def test_parameters_rejected_by_compatible_server_are_replaced_and_remembered(cloud):
    cloud.replies = [
        (422, "Extra inputs are not permitted: store"),
        (400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."),
        (400, "Unsupported value: 'temperature' does not support 0 with this model."),
        (400, "Unsupported parameter: 'stop' is not supported with this model."),
        build_text_reply("one END two"),
    ]
    model = CloudModel("openai/mine", Config(base_url=cloud.url))
    for _ in range(2):
        assert (await send_prompt(model, temperature=0, stop=["END"])).text == "one "
    assert len(cloud.chats) == 6
    assert "max_tokens" in cloud.chats[0]
    assert set(cloud.chats[-1]) == {"model", "messages", "max_completion_tokens", "stream", "stream_options"}


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-sonnet-5"])
def test_thinking_bound_to_changed_prefix_is_dropped_for_rest_of_chat(remote_providers, chat, model):
    remote_providers.replies = [
        build_anthropic_reply(thinking=["First"], call=("write_file", WRITE_ARGUMENTS)),
        (400, BINDING_ERROR),
        build_anthropic_reply(thinking=["Second"], call=("list_files", {})),
        build_anthropic_reply("Done"),
    ]
    assert chat(model).run("go") == "Done"
    sent = [json.dumps(request["messages"]) for request in remote_providers.chats]
    assert ["First" in text for text in sent] == [False, True, False, False]
    assert "Second" in sent[-1]


def test_persistent_thinking_rejection_ends_with_error(remote_providers, chat):
    remote_providers.replies = [
        build_anthropic_reply(thinking=["First"], call=("list_files", {})),
        (400, BINDING_ERROR),
    ]
    with pytest.raises(AgentError, match="refused the request"):
        chat("claude-haiku-4-5").run("go")
    assert len(remote_providers.chats) == 3


async def test_output_limit_over_tokens_per_minute_is_lowered(remote_providers):
    remote_providers.replies = [make_token_overflow(8000, 2500 + 8192), build_text_reply("ok")]
    model = CloudModel("groq/openai/gpt-oss-120b", Config())
    assert (await send_prompt(model, max_tokens=8192)).text == "ok"
    assert 5000 < remote_providers.chats[1]["max_tokens"] <= 8000 - 2500
    assert (await model.prepare()).context_size == 8000


async def test_prompt_over_tokens_per_minute_is_a_context_overflow(remote_providers):
    remote_providers.replies = [make_token_overflow(8000, 9000 + 4096)]
    with pytest.raises(ContextFullError):
        await send_prompt("groq/openai/gpt-oss-120b")
    assert len(remote_providers.chats) == 1


async def test_output_limit_over_model_maximum_is_halved(remote_providers):
    remote_providers.replies = [
        (400, "max_tokens is too large: 8192. This model supports at most 4096 tokens."),
        build_text_reply("ok"),
    ]
    await send_prompt("azure/my-deployment", max_tokens=8192)
    assert remote_providers.chats[1]["max_completion_tokens"] == 4096


def test_openrouter_reasoning_details_are_merged_and_replayed_to_same_model_only(remote_providers, chat):
    text_detail = {"type": "reasoning.text", "index": 0, "format": "google-gemini-v1"}
    encrypted_detail = {"type": "reasoning.encrypted", "index": 0, "id": "call_1", "data": "OPAQUE"}
    fragments = [text_detail | {"text": "Let me "}, text_detail | {"text": "write"}, encrypted_detail]
    reasoning = [build_delta(content="", reasoning_details=[fragment]) for fragment in fragments]
    remote_providers.replies = [
        build_openai_reply(*reasoning, *call_pieces("write_file", WRITE_ARGUMENTS)),
        build_text_reply("Done"),
    ]
    agent = chat("openrouter/acme/chat")
    agent.run("go")
    (call_message,) = [message for message in remote_providers.chats[1]["messages"] if "tool_calls" in message]
    assert call_message["reasoning_details"] == [text_detail | {"text": "Let me write"}, encrypted_detail]
    chat("gpt-4o", session=agent.session.id).run("and you")
    assert "OPAQUE" not in json.dumps(remote_providers.chats[-1])


async def test_unknown_model_gets_metadata_from_listing_on_first_request(remote_providers):
    remote_providers.listing = 200, {"data": [OPENROUTER_ENTRY]}
    model = CloudModel("openrouter/acme/chat", Config())
    await model.prepare()
    assert remote_providers.requests == [], "the user has not yet agreed to contact the provider"
    await send_prompt(model)
    capabilities = await CloudModel("openrouter/acme/chat", Config()).prepare()
    assert (capabilities.context_size, capabilities.sees, capabilities.capable) == (65536, True, True)
    assert remote_providers.chats[0]["max_tokens"] == 1000


async def test_key_check_caches_context_size_of_compatible_server(cloud):
    cloud.listing = 200, {"data": [{"id": "chat", "max_model_len": 8192}]}
    providers.verify_provider(providers.add_server("vllm-box", cloud.host))
    assert (await CloudModel("vllm-box/chat", Config()).prepare()).context_size == 8192


async def test_failed_listing_is_requested_once_and_does_not_fail_reply(remote_providers):
    remote_providers.listing = 500, {}
    model = CloudModel("openrouter/acme/chat", Config())
    assert [(await send_prompt(model)).text for _ in range(2)] == ["ok", "ok"]
    assert len(remote_providers.requests) == 3


async def test_gemini_retry_delay_is_read_from_body(remote_providers):
    remote_providers.replies = [make_gemini_rate_limit("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")]
    with pytest.raises(BadReplyError) as raised:
        await send_prompt("gemini/gemini-flash-latest")
    assert raised.value.retry_delay_seconds == 41


async def test_gemini_daily_quota_is_not_retried(remote_providers):
    remote_providers.replies = [make_gemini_rate_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier")]
    with pytest.raises(ModelError, match="tomorrow") as raised:
        await send_prompt("gemini/gemini-flash-latest")
    assert not isinstance(raised.value, BadReplyError)


@pytest.mark.parametrize(
    ("model", "events", "schema_field"),
    [
        ("openai/gpt-4o", build_text_reply(SCHEMA_REPLY), "response_format"),
        ("openai/gpt-5.4-mini", build_text_reply(SCHEMA_REPLY), "response_format"),
        ("openai/gpt-5.3-codex", build_responses_reply(SCHEMA_REPLY), "text"),
        ("azure/my-deployment", build_text_reply(SCHEMA_REPLY), "response_format"),
        ("claude-haiku-4-5", build_anthropic_reply(SCHEMA_REPLY), "output_format"),
        ("claude-unlisted", build_anthropic_reply(call=("json_tool_call", {"vendors": ["Acme"]})), "tools"),
        ("gemini/gemini-flash-latest", build_gemini_reply({"text": SCHEMA_REPLY}), "generationConfig"),
        ("groq/openai/gpt-oss-120b", build_text_reply(SCHEMA_REPLY), "response_format"),
        ("together_ai/zai-org/GLM-5.3", build_text_reply(SCHEMA_REPLY), "response_format"),
        ("openrouter/acme/chat", build_text_reply(SCHEMA_REPLY), "response_format"),
    ],
)
async def test_schema_is_sent_as_structured_output(remote_providers, model, events, schema_field):
    remote_providers.replies = [events]
    reply = await send_prompt(model, schema=SCHEMA, think=False, temperature=0)
    assert json.loads(reply.text) == {"vendors": ["Acme"]}
    (request,) = remote_providers.chats
    assert "vendors" in json.dumps(request[schema_field])
    assert request.get("stream") or "stream_options" not in request
    assert reply.usage.output_tokens == 100


async def test_schema_rejected_by_server_falls_back_to_instruction(remote_providers):
    remote_providers.replies = [(400, "This kind of output is unavailable."), build_text_reply(SCHEMA_REPLY)]
    model = CloudModel("openai/gpt-4o", Config())
    for _ in range(2):
        assert (await send_prompt(model, schema=SCHEMA)).text == SCHEMA_REPLY
    assert ["response_format" in request for request in remote_providers.chats] == [True, False, False]
    assert ["vendors" in json.dumps(request["messages"]) for request in remote_providers.chats] == [False, True, True]


async def test_one_token_query_to_reasoning_model_leaves_room_for_reasoning(remote_providers):
    remote_providers.replies = [build_text_reply("Yes, it is.")]
    reply = await send_prompt("groq/openai/gpt-oss-120b", max_tokens=1, think=False)
    assert reply.text == "Yes"
    assert remote_providers.chats[0]["max_tokens"] > 1000


def test_litellm_load_and_reply_with_unusable_tokenizer_cache_make_no_download(cloud, tmp_path):
    """An empty cache has the effect of a bundled tokenizer file whose checksum does not match."""
    cloud.replies = [build_anthropic_reply("ok")]
    program = f"""
import os
os.environ["CUSTOM_TIKTOKEN_CACHE_DIR"] = {str(tmp_path / "empty")!r}
from desktop_agent import Agent
from tests.support.connections import record_connections
with (
    record_connections() as attempts,
    Agent(model="anthropic/x", base_url={cloud.url!r}, workspace={str(tmp_path)!r}) as agent,
):
    print(agent.run("hi"), attempts, "TIKTOKEN_CACHE_DIR" in os.environ)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.stdout == "ok [] False\n", result.stderr
