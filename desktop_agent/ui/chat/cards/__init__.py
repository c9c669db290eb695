"""One widget for each kind of transcript item."""

from desktop_agent.ui.chat.cards.base import Card
from desktop_agent.ui.chat.cards.messages import CorrectionCard, ReplyCard, RequestCard
from desktop_agent.ui.chat.cards.outcomes import NoticeCard, ReceiptCard, RefusalCard
from desktop_agent.ui.chat.cards.steps import PlanCard, ProgressCard, StepCard
from desktop_agent.ui.state.timeline import ItemKind

__all__ = ["CARD_TYPES", "Card"]

CARD_TYPES: dict[ItemKind, type[Card]] = {
    "request": RequestCard,
    "reply": ReplyCard,
    "thinking": StepCard,
    "step": StepCard,
    "plan": PlanCard,
    "progress": ProgressCard,
    "refusal": RefusalCard,
    "correction": CorrectionCard,
    "receipt": ReceiptCard,
    "notice": NoticeCard,
    "error": NoticeCard,
}
