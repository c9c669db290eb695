"""Switching to the small-model strategy when a server turns out to refuse native tool calls."""

from collections.abc import Callable

from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.strategy import ModelStrategy, Verdict
from desktop_agent.agent.validation.step import StepResult
from desktop_agent.core.errors import NoToolSupportError
from desktop_agent.core.messages import Reply


class FallbackStrategy:
    def __init__(self, strategy: ModelStrategy, build_fallback: Callable[[], ModelStrategy]) -> None:
        self._strategy = strategy
        self._build_fallback = build_fallback

    async def query_model(self, request: RequestContext) -> Reply:
        try:
            return await self._strategy.query_model(request)
        except NoToolSupportError:
            self._strategy = self._build_fallback()
            return await self._strategy.query_model(request)

    async def judge_step(self, step: StepResult) -> Verdict:
        return await self._strategy.judge_step(step)

    def apply_correction(self, correction: str) -> None:
        self._strategy.apply_correction(correction)
