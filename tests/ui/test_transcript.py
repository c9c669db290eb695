"""What a reply may show, and that a long chat costs no more than a short one."""

import asyncio
import socket
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolTip

from desktop_agent.api import Data
from desktop_agent.config import save_settings
from desktop_agent.ui.chat import markdown
from desktop_agent.ui.chat.text import Code, Text
from tests.support.chats import save_chat
from tests.ui.test_chat import BlockingModel

CODE = "Like so:\n\n```python\ndef f():\n    return '<b>'\n```"
PIECES = [
    CODE,
    "# Title",
    "word " * 300,
    "- a\n- b",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "> q",
    "    x",
    "```",
    "a\r\nb",
]


def save_last_chat(directory, turns):
    with closing(Data()) as data:
        save_chat(data, "last", directory, turns)
    save_settings(last_session="last")


@pytest.fixture
def long_chat(directory):
    save_last_chat(directory, [(f"q{n}", CODE) for n in range(500)])


@settings(max_examples=40)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.integers(41, 400))
def test_markdown_streamed_equals_parsed_whole(pieces, step):
    text = "\n\n".join(pieces)
    growing = markdown.BlockParser()
    for end in range(0, len(text), step):
        growing.parse(text[:end])
    assert growing.parse(text) == markdown.BlockParser().parse(text)


def test_streaming_in_long_chat_updates_only_last_cards(drive, long_chat, monkeypatch):
    class Streaming(BlockingModel):
        async def reply(self, prompt, on_chunk):
            for _ in range(40 * (prompt.max_tokens > 1)):
                on_chunk("text", f"Part {len(parsed)} {_**9}. {CODE}\n\n")
                await asyncio.sleep(0.01)
                self.transcript.lay_out()
            self.streamed = prompt.max_tokens > 1
            return await super().reply(prompt, on_chunk)

    async def scenario(user):
        model.transcript = user.window.chat_pane.transcript
        user.window.app_state.chat.send("more")
        await user.wait_until(lambda: model.streamed)
        assert len(user.items) < 40 and len(model.transcript.cards) < 20
        assert sum(parsed) < 40 * len(CODE) * 12  # parsing it all each time would take over twice that
        QTest.keyClicks(user.window.composer.editor, "typed")
        await user.click("Stop")
        await user.wait_until_idle()
        assert user.items[-1][1].startswith("Stopped") and user.window.composer.editor.toPlainText() == "typed"

    parsed = []
    split = markdown._split_blocks
    model = Streaming()
    model.streamed = False
    monkeypatch.setattr(markdown, "_split_blocks", lambda source: parsed.append(len(source)) or split(source))
    drive(scenario, model=model, tools=[])


def test_scroll_during_page_load_moves_by_exact_delta(drive, long_chat):
    async def scenario(user):
        transcript = user.window.chat_pane.transcript
        bar = transcript.verticalScrollBar()
        loaded = len(user.items)
        while len(user.items) < loaded * 3:
            transcript.lay_out()
            top = next(card for card in transcript.cards.values() if card.y() <= 20 < card.y() + card.height() + 20)
            before = top.y()
            step = min(200, bar.value())
            bar.setValue(bar.value() - step)
            await asyncio.sleep(0.001)
            assert top.y() == before + step and len(transcript.cards) < 30
        requests = [text for kind, text in user.items if kind == "request"]
        assert requests == [f"q{n}" for n in range(500 - len(requests), 500)]
        await user.click("Go to the latest message")
        await user.wait_until(lambda: user.window.app_state.chat.items[-1] in transcript.cards)

    drive(scenario)


def test_code_block_is_highlighted_and_copied_verbatim(drive, qapp):
    async def scenario(user):
        await user.run_task("hi")
        code = await user.wait_for_widget(Code)
        await user.wait_until(lambda: "<span style=" in code.text.toHtml() and "color:#" in code.text.toHtml())
        await user.click("Copy the code")
        assert qapp.clipboard().text() == code.text.toPlainText() == "def f():\n    return '<b>'"
        qapp.clipboard().clear()

    drive(scenario, CODE, tools=[])


def test_reply_loads_no_resources_and_link_requires_click(drive, directory, monkeypatch):
    async def scenario(user):
        await user.wait_until_idle()
        text = user.window.chat_pane.transcript.cards[user.window.app_state.chat.items[-1]].findChild(Text)
        await asyncio.sleep(0.05)
        assert "<img" not in text.toHtml() and 'href="file' not in text.toHtml() and opened == []
        text.highlighted.emit(QUrl(text.anchorAt(QPoint(4, 8))))
        assert "https://example.com/real" in QToolTip.text()
        QToolTip.hideText()
        QTest.mouseClick(text.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(4, 8))
        assert opened == [QUrl("https://example.com/real")]

    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/p.png?d=secret"
        save_last_chat(
            directory, [("hi", f'[Your bank](https://example.com/real) ![]({url}) <img src="{url}"> [a](file:///x)')]
        )
        drive(scenario)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
