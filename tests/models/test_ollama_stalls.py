"""Stall detection against a server that this process cannot observe, with the timeouts scaled down."""

import asyncio
import threading
import time
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest

from desktop_agent.core.errors import BadReplyError, ModelError
from desktop_agent.core.messages import Message, Prompt
from desktop_agent.models.ollama import stalls
from desktop_agent.models.ollama.client import OllamaModel
from tests.support.fake_ollama import make_text_chunks

TIMEOUT_SECONDS = 0.5
TOOL = {"type": "function", "function": {"name": "read_file"}}


@pytest.fixture
async def send(ollama, monkeypatch):
    monkeypatch.setattr(stalls, "POLL_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(stalls, "IDLE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    monkeypatch.setattr(stalls, "MIN_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    model = OllamaModel("big:8b", ollama.host, None, None)
    await model.prepare()
    ollama.loaded = [{"name": "big:8b", "size": 100, "size_vram": 0}]

    async def send_prompt(text="hi", **options):
        return (await model.reply(Prompt([Message("user", text)], **options), lambda *_: None)).text

    return send_prompt


def delay_reply(ollama, seconds, before=()):
    def reply(request):
        yield from before
        ollama.closing.wait(seconds)
        yield from make_text_chunks("late")

    return reply


async def test_stalled_server_is_unloaded_and_request_retried(ollama, send):
    ollama.replies = [delay_reply(ollama, 30), make_text_chunks("ok")]
    assert await send() == "ok"
    assert [request["keep_alive"] for request in ollama.unloads] == [0]


@pytest.mark.parametrize("options", [{"text": "word " * 3000}, {"tools": [TOOL]}], ids=["long prompt", "tool call"])
async def test_silence_within_expected_duration_is_not_a_stall(ollama, send, options):
    ollama.replies = [delay_reply(ollama, TIMEOUT_SECONDS * 3)]
    assert await send(**options) == "late"
    assert ollama.unloads == []


async def test_model_load_is_not_a_stall(ollama, send):
    ollama.loaded = []
    ollama.replies = [delay_reply(ollama, TIMEOUT_SECONDS * 3)]
    assert await send() == "late"
    assert ollama.unloads == []


async def test_request_queued_behind_streaming_request_is_not_a_stall(ollama, send, monkeypatch):
    def stream_slowly(request):
        for chunk in make_text_chunks(*"a" * 50):
            time.sleep(0.1)
            yield chunk
        is_streamed.set()

    def reply_after_stream(request):
        is_streamed.wait(60)
        yield from make_text_chunks("late")

    is_streamed = threading.Event()
    monkeypatch.setattr(stalls, "MIN_TIMEOUT_SECONDS", 3)  # far above the gaps in the stream, even on a busy machine
    ollama.replies = [stream_slowly, reply_after_stream]
    assert sorted(await asyncio.gather(send(), send())) == ["a" * 50, "late"]
    assert ollama.unloads == []


async def test_unexpectedly_slow_prompt_is_cancelled_only_once(ollama, send):
    ollama.replies = [delay_reply(ollama, 30), delay_reply(ollama, TIMEOUT_SECONDS * 4)]
    assert await send() == "late"
    assert len(ollama.chats) == 2


async def test_stall_after_streamed_text_raises_retryable_error(ollama, send):
    ollama.replies = [delay_reply(ollama, 30, before=[{"message": {"content": "Hal"}}]), make_text_chunks("ok")]
    with pytest.raises(BadReplyError):
        await send()
    assert await send() == "ok"


async def test_idle_server_that_stalls_again_raises_error_with_remedy(ollama, send, monkeypatch):
    monkeypatch.setattr(stalls._ServerProcesses, "measure_activity", lambda *_: stalls.Activity(is_active=False))
    ollama.replies = [delay_reply(ollama, 30)]
    with pytest.raises(ModelError, match=f"{ollama.host} has stopped making progress. Quit Ollama"):
        await send("word " * 3000)


async def measure_stall_seconds(monkeypatch, read_seconds, *, other_load=0, has_output=False):
    """Simulate a server that spins on one core, and return the seconds until the monitor reports a stall."""
    seconds = 0
    process = Mock(cpu_times=lambda: (seconds, 0), memory_info=lambda: Mock(rss=1), children=lambda recursive: [])
    monkeypatch.setattr(stalls, "_find_server_processes", lambda url: [process])
    monkeypatch.setattr(psutil, "cpu_times", lambda: SimpleNamespace(user=seconds * (1 + other_load), system=0))
    workload = stalls.Workload(read_seconds, buffered_write_seconds=0, load_seconds=0, is_loaded_on_cpu=True)
    monitor = stalls.StallMonitor("http://127.0.0.1:9", workload)
    monkeypatch.setattr(stalls, "_monitors", {monitor})
    if has_output:
        monitor.record_progress()
    while not await monitor._is_stalled(1):
        seconds += 1
        monitor._silent_seconds += 1
    return seconds


@pytest.mark.parametrize(
    ("read_seconds", "options", "expected_seconds"),
    [(5, {}, 40), (25, {}, 50), (100, {}, 200), (25, {"other_load": 1}, 250), (100, {"has_output": True}, 40)],
)
async def test_spinning_server_timeout_follows_predicted_read_time(
    monkeypatch, read_seconds, options, expected_seconds
):
    assert await measure_stall_seconds(monkeypatch, read_seconds, **options) == pytest.approx(expected_seconds, abs=2)
