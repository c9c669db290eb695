"""The real litellm against the real Ollama, which also serves OpenAI's and Anthropic's protocols."""

import os

import pytest

from desktop_agent import Config, tool
from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models.factory import choose_model
from desktop_agent.models.urls import parse_ollama_url


@tool
def weather(city: str) -> str:
    """Get the weather in a city."""


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("prefix", "path"), [("openai", "/v1"), ("anthropic", "")])
async def test_tool_call_and_result_round_trip(real_ollama, prefix, path):
    url = parse_ollama_url(os.environ["OLLAMA_HOST"]) + path
    model = choose_model(Config(model=f"{prefix}/smol-tools:1.7b", base_url=url))
    chunks = []

    async def reply(*messages):
        prompt = Prompt(messages, [weather.schema], max_tokens=48, temperature=0)
        return await model.reply(prompt, lambda kind, text: chunks.append(text))

    asked = Message("user", "What is the weather in Oslo?")
    first = await reply(asked)
    (call,) = first.calls
    assert (call.name, call.args) == ("weather", {"city": "Oslo"})
    second = await reply(
        asked,
        Message("assistant", first.text, first.calls),
        Message("tool", "Snow, 17 degrees below zero", answers=call),
    )
    assert "17" in second.text and len(chunks) > 2
    assert first.usage.input_tokens > 0 and second.usage.output_tokens > 0 and second.usage.cost == 0
