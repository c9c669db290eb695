"""The agent loop: query the model, execute its calls on the draft, validate the step, and keep or discard it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from desktop_agent.agent.context.images import format_caption
from desktop_agent.agent.context.request_context import RequestContext
from desktop_agent.agent.conversation import Conversation
from desktop_agent.agent.executor import ToolExecutor, ToolResult
from desktop_agent.agent.strategy import Answer, ModelStrategy
from desktop_agent.agent.validation.step import StepResult
from desktop_agent.core.errors import RunStopped
from desktop_agent.core.events import Emit, StatusEvent, TextEvent, ToolCallEvent, ToolResultEvent
from desktop_agent.core.messages import Message, Reply


@dataclass(frozen=True)
class AgentLoop:
    conversation: Conversation
    executor: ToolExecutor
    strategy: ModelStrategy
    request: RequestContext
    emit: Emit
    save_progress: Callable[[], Awaitable[None]]
    step_budget: Iterator[int]  # shared by every `run` of one task

    async def run(self) -> Answer:
        for _ in self.step_budget:
            self.emit(StatusEvent("Thinking"))
            checkpoint = self.executor.create_checkpoint()
            step, messages = await self._execute_reply(await self.strategy.query_model(self.request))
            if question := self.executor.question:
                self._keep_step(step, messages)
                return Answer(question[0], choices=question[1])
            verdict = await self.strategy.judge_step(step)
            if verdict.is_discarded:
                self.executor.rewind(checkpoint)
            else:
                self._keep_step(step, messages)
            if verdict.note:
                self.conversation.add_note(verdict.note)
            if verdict.answer:
                return verdict.answer
            if verdict.is_discarded or step.is_answer:
                self.emit(StatusEvent("Trying again", "retry"))
            await self.save_progress()
        raise RunStopped("max_steps", "The task ran out of steps, so nothing was changed. Ask for a smaller part.")

    async def _execute_reply(self, reply: Reply) -> tuple[StepResult, list[Message]]:
        executor = self.executor
        irreversible_count = len(executor.external_actions) + executor.denial_count
        messages = [Message("assistant", reply.text, reply.calls, state=reply.state)]
        results: list[ToolResult] = []
        try:
            for call in reply.calls:
                self.emit(ToolCallEvent(call.name, call.args))
                results.append(result := await executor.run(call))
                self.emit(ToolResultEvent(call.name, result.content, result.ok, result.summary))
                messages.append(Message("tool", result.content, answers=call))
        except asyncio.CancelledError:
            self.conversation.add_messages(messages)
            raise
        if images := executor.context.pending_images:
            messages.append(Message("note", format_caption(images), images=tuple(images.values())))
            images.clear()
        step = StepResult(
            self.request,
            executor.workspace,
            tuple(self.conversation.messages),
            reply,
            tuple(results),
            tuple(await asyncio.to_thread(executor.draft.get_changes)),
            is_repeatable=len(executor.external_actions) + executor.denial_count == irreversible_count,
        )
        return step, messages

    def _keep_step(self, step: StepResult, messages: list[Message]) -> None:
        self.conversation.add_messages(messages)
        if step.reply.text and step.reply.calls:
            self.conversation.add_entry(TextEvent(step.reply.text))
        for call, result in zip(step.reply.calls, step.results, strict=True):
            self.conversation.add_entry(ToolCallEvent(call.name, call.args))
            self.conversation.add_entry(ToolResultEvent(call.name, result.content, result.ok, result.summary))
