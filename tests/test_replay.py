"""The record and replay servers of benchmarks/replay.py."""

import httpx

from benchmarks.replay import RecordingProxy, ReplayServer
from tests.support.fake_ollama import make_text_chunks


def send_chat(host, text):
    request = {"model": "big:8b", "messages": [{"role": "user", "content": text}], "options": {"num_predict": 9}}
    return httpx.post(f"http://{host}/api/chat", json=request, trust_env=False).raise_for_status().content


def test_replay_returns_recorded_bytes_and_reports_changed_request(ollama, capsys):
    ollama.replies = [make_text_chunks("Žluť\u2028", "one"), make_text_chunks("two")]
    with RecordingProxy(ollama.host) as proxy:
        responses = [send_chat(proxy.host, text) for text in ("Sum the amounts", "Read in/a.txt aloud")]
    assert "Žluť\u2028".encode() in responses[0]
    with ReplayServer(proxy.exchanges) as server:
        assert send_chat(server.host, "Read in\\a.txt aloud") == responses[1]
        assert send_chat(server.host, "Sum the amounts") == responses[0]
    assert (server.chat_count, server.changed_chat_count) == (2, 1)
    assert '+"content": "Read in\\\\a.txt aloud"' in capsys.readouterr().out
