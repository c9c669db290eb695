import asyncio
import weakref

from desktop_agent.ui import event_loop


def test_long_timer_fires_when_due_and_cancelled_timer_is_released(qapp, monkeypatch):
    async def scenario():
        loop = asyncio.get_running_loop()
        cancelled = weakref.ref(loop.call_later(1000, print))
        cancelled().cancel()
        start = loop.time()
        await asyncio.sleep(0.1)
        assert loop.time() - start >= 0.1 and cancelled() is None

    monkeypatch.setattr(event_loop, "_MAX_TIMER_SECONDS", 0.01)
    event_loop.run_in_qt(qapp, scenario())
