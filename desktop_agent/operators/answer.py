"""Answering a question from passages, with citations and checked figures."""

from collections.abc import Sequence

from desktop_agent.core.messages import Token
from desktop_agent.operators.arithmetic import EXPRESSION_SCHEMA, evaluate_expression
from desktop_agent.operators.citations import cite_answer, find_unsupported_figure
from desktop_agent.operators.context import OperatorContext, OperatorResult
from desktop_agent.operators.sources import format_sources, gather_sources
from desktop_agent.operators.values import format_number

NOT_FOUND = "I could not find that in the files."
_ABSTENTION = "NOT STATED"
_CERTAIN_DIGIT = 0.7


async def answer_question(context: OperatorContext, question: str, paths: tuple[str, ...] = ()) -> OperatorResult:
    """Answer a question from the best passages of paths, or of all documents, with quotations."""
    sources = await gather_sources(context, question, paths)
    if not sources:
        return OperatorResult(NOT_FOUND, doubts=("No passage matches the question.",))
    rule = " Where documents differ, go by the latest one that applies." if len(sources) > 1 else ""
    turns = [
        f"{format_sources(sources)}\nQuestion: {question}\n"
        f"Answer in one sentence.{rule} If the answer is not there, reply {_ABSTENTION}."
    ]
    reply = await context.inference.write(turns, max_tokens=160, needs_alternatives=True)
    answer = reply.text.strip()
    if not answer or _ABSTENTION in answer:
        return OperatorResult(NOT_FOUND, doubts=("The passages that match best do not state it.",))
    doubts = []
    cited_text = answer
    if figure := find_unsupported_figure(answer, turns[0]):
        turns += [answer, f"As JSON: the calculation that gives {figure}, with the figures from the files"]
        expression = (await context.inference.fill(turns, {"calculation": EXPRESSION_SCHEMA}))["calculation"]
        value = evaluate_expression(expression)
        if value is None or find_unsupported_figure(expression, turns[0]):
            doubts.append(f"The figure {figure} could not be confirmed.")
        else:
            cited_text = f"{answer} {expression}"
            answer = f"{answer.replace(figure, format_number(value))}\n\n{expression} = {format_number(value)}"
            doubts.append("The model chose the figures for this calculation. Please check them.")
    elif _has_uncertain_digit(reply.tokens):
        doubts.append("The model hesitated between figures. Please check the quotation.")
    citations = await context.run_blocking(
        cite_answer, cited_text, question, {source.path: source.text for source in sources}
    )
    if not citations and not any(source.path in answer for source in sources):
        doubts.append("No quotation supports this answer.")
    return OperatorResult(answer, citations, doubts=tuple(doubts))


def _has_uncertain_digit(tokens: Sequence[Token]) -> bool:
    """Whether another digit competed with one that the model wrote."""
    for token in tokens:
        digits = [share for text, share in token.alternatives.items() if text.strip().isdecimal()]
        if token.text.strip().isdecimal() and digits and token.probability / sum(digits) < _CERTAIN_DIGIT:
            return True
    return False
