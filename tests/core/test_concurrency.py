import asyncio

from desktop_agent.core.concurrency import await_shielded


def test_error_after_cancellation_is_not_reported_to_the_loop():
    async def fail_when_stopped(stop_event):
        await stop_event.wait()
        raise ValueError("stopped")

    async def cancel_work():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: reports.append(context))
        stop_event = asyncio.Event()
        task = asyncio.create_task(await_shielded(fail_when_stopped(stop_event), stop_event.set))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task

    reports = []
    assert asyncio.run(cancel_work()).cancelled() and reports == []
