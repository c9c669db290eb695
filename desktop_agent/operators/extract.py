"""Per-document work: testing conditions, choosing a label and extracting fields, in one reading of the document."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import FieldValue, Record
from desktop_agent.core.media_types import get_media_type
from desktop_agent.core.messages import Json
from desktop_agent.documents.errors import NoTextError
from desktop_agent.documents.passages import select_passages
from desktop_agent.documents.quotes import get_quote_confidence
from desktop_agent.documents.worker import isolated
from desktop_agent.operators import values
from desktop_agent.operators.citations import cite_offset, find_offset
from desktop_agent.operators.context import OperatorContext
from desktop_agent.operators.inference import BOOLEAN, STRING, Completion, enum_of, pick_best
from desktop_agent.operators.outliers import flag_outliers
from desktop_agent.operators.similarity import LabelExamples
from desktop_agent.workspace.bulk_reading import describe_omissions
from desktop_agent.workspace.contents import get_suffix
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.images import is_image

DATE_FIELD = "date"
NO_LABEL = "none of these"
_MAX_EXCERPT_CHARS = 1500
_MAX_LABELS = 60
_MAX_SAMPLE_COUNT = 50
_CERTAIN = 0.75
_CERTAIN_VALUE = 0.5
_TYPE_KEY = "type"
_SUBJECT_KEY = "topic"
_LABEL_KEY = "folder"
_MAX_DESCRIPTION_CHARS = 50
_CERTAIN_OCR = 0.8


@dataclass(frozen=True)
class DocumentQuery:
    """What to find out about each document. A document that fails a condition gets no label and no fields."""

    required: str = ""
    excluded: Sequence[str] = ()
    labels: Sequence[str] = ()
    fields: Sequence[str] = ()
    examples: LabelExamples = field(default_factory=LabelExamples)

    def __bool__(self) -> bool:
        return bool(self.required or self.excluded or self.labels or self.fields)


@dataclass(frozen=True)
class Readings:
    records: list[Record]
    selected: set[str]  # the paths that were read and passed every condition
    labels: dict[str, str]
    unread: dict[str, str]  # the cause, by path


async def read_documents(context: OperatorContext, paths: Sequence[str], query: DocumentQuery) -> Readings:
    """Run `query` on each of `paths`. A document that cannot be read is listed, and the rest go on."""
    if len(query.labels) > _MAX_LABELS:
        raise ToolError(f"There are {len(query.labels)} labels, and the limit is {_MAX_LABELS}. Name fewer folders.")
    readings = Readings([], set(), {}, {})
    numeric_dates: list[values.WrittenDate] = []
    samples: dict[str, str] = {}

    async def read_document(path: str) -> Record:
        try:
            text = await context.run_blocking(read_content, context, path)
        except ToolError as error:
            if query.fields or query.labels or not (text := _describe_textless_file(path, error)):
                readings.unread[path] = str(error)
                return Record(path, reason="not read")
            context.workspace.unread.pop(path, None)
        turns = [f'Document:\n"""\n{select_excerpt(text, query)}\n"""']
        if len(samples) < _MAX_SAMPLE_COUNT:
            samples[path] = turns[0]
        record = Record(path)
        if query.required or query.excluded or query.labels:
            turns[0] += f"\n{_format_judgement_question(query)}"
            completion = await context.inference.fill(turns, _build_judgement_schema(query), needs_alternatives=True)
            record, is_selected = _apply_conditions(path, completion, query)
            if not is_selected:
                return record
            if query.labels:
                similarities = await context.run_blocking(query.examples.get_similarities, text)
                record, readings.labels[path] = _apply_labels(record, completion, query, similarities)
            turns += [completion.text, ""]
        readings.selected.add(path)
        if query.fields:
            turns[-1] = f'{turns[-1]}\nAs JSON, or "" if absent: {", ".join(query.fields)}'.strip()
            completion = await context.inference.fill(turns, dict.fromkeys(query.fields, STRING), max_tokens=300)
            dates = await context.run_blocking(values.find_dates, text)
            numeric_dates.extend(written for written in dates if written.day_first != written.month_first)
            fields = tuple(_verify_field(name, completion, path, text, dates) for name in query.fields)
            fields = await context.run_blocking(_check_recognition, context.workspace, fields)
            record = replace(record, fields=fields, doubt=record.doubt or describe_omissions(text) or "")
        return record

    records = flag_outliers(await context.map_files(paths, read_document), samples)
    is_day_first = values.detect_day_first(numeric_dates)
    readings.records.extend(_resolve_dates(record, is_day_first=is_day_first) for record in records)
    return readings


def read_content(context: OperatorContext, path: str) -> str:
    """The text of `path`. Raises ToolError for a blank document, and for one that would have to be downloaded."""
    workspace = context.workspace
    if workspace.find(path)[1].online_only:
        workspace.unread[path] = None
        raise ToolError(f"{path} is only online.")
    text = workspace.read_text(path)
    if not text.strip():
        workspace.unread[path] = workspace.sources.pop(path, None)
        raise ToolError(f"{path} is blank.")
    return text


def compact_text(text: str) -> str:
    """Drop rules, page numbers and repeated whitespace, which cost tokens and say nothing."""
    text = re.sub(r"(?m)^(?:[-=_*. ]{4,}|\[Page \d+\]|- \d+ -)$", "", text)
    return re.sub(r"[^\S\n]{2,}", " ", re.sub(r"\s*\n\s*", "\n", text)).strip()


def select_excerpt(text: str, query: DocumentQuery) -> str:
    """A short document in full; of a long one, its start, its end and the passages that bear on `query`."""
    text = compact_text(text)
    if len(text) <= _MAX_EXCERPT_CHARS:
        return text
    head = _MAX_EXCERPT_CHARS * 2 // 5
    tail = _MAX_EXCERPT_CHARS // 5
    topic = " ".join([query.required, *query.excluded, *query.fields])
    middle = select_passages(text[head:-tail], topic, _MAX_EXCERPT_CHARS - head - tail)
    return "\n…\n".join([text[:head], *middle, text[-tail:]])


def _get_condition_key(condition: str) -> str:
    return f"is it {condition}"


def _get_options(query: DocumentQuery) -> list[str]:
    return [*query.labels, NO_LABEL]


def _format_judgement_question(query: DocumentQuery) -> str:
    question = f"As JSON: {', '.join(_build_judgement_schema(query))}"
    return f"{question}\nFolders: {'; '.join(_get_options(query))}" if query.labels else question


def _build_judgement_schema(query: DocumentQuery) -> dict[str, Json]:
    """A description comes first: a model that has called a document a quotation no longer takes it for an invoice."""
    schema = dict.fromkeys((_TYPE_KEY, _SUBJECT_KEY), STRING | {"maxLength": _MAX_DESCRIPTION_CHARS})
    schema |= {_get_condition_key(condition): BOOLEAN for condition in (query.required, *query.excluded) if condition}
    if query.labels:
        schema[_LABEL_KEY] = enum_of(_get_options(query))
    return schema


def _apply_conditions(path: str, completion: Completion, query: DocumentQuery) -> tuple[Record, bool]:
    reason = ": ".join(filter(None, (completion.values.get(key) for key in (_TYPE_KEY, _SUBJECT_KEY))))
    is_selected = True
    doubt = ""
    for condition in (query.required, *query.excluded):
        if (key := _get_condition_key(condition)) in completion.values:
            probability = completion.get_probability(key)
            is_selected &= completion[key] == (condition == query.required)
            if max(probability, 1 - probability) < _CERTAIN:
                doubt = f'unsure whether it is "{condition}"'
    return Record(path, reason=reason, doubt=doubt), is_selected


def _apply_labels(
    record: Record, completion: Completion, query: DocumentQuery, similarities: Mapping[str, float]
) -> tuple[Record, str]:
    """Combine the model's choice with the similarity to each label's examples. An empty label means none fits."""
    distribution = completion.get_distribution(_LABEL_KEY, _get_options(query))
    label = completion[_LABEL_KEY]
    nearest = query.examples.get_clear_winner(similarities)
    runner_up = pick_best({other: share for other, share in distribution.items() if other != label}, NO_LABEL)
    doubt = record.doubt
    if nearest and nearest != label:
        doubt = f"it resembles the files in {nearest}"
        if distribution[label] < _CERTAIN:
            doubt = f"could also be {label}"
            label = nearest
    elif distribution[label] < _CERTAIN and label == NO_LABEL and distribution[runner_up]:
        doubt = f"no folder clearly fits, perhaps {runner_up}"
    elif distribution[label] < _CERTAIN and nearest != label:
        doubt = f"could also be {runner_up}"
    if label == NO_LABEL:
        doubt = doubt or "no folder fits"
    return replace(record, doubt=doubt), label if label in query.labels else ""


def _verify_field(
    name: str, completion: Completion, path: str, text: str, dates: Sequence[values.WrittenDate]
) -> FieldValue:
    """Check that the value is a span of `text`, and normalise a date or an amount."""
    raw = " ".join(completion[name].split())
    if not raw:
        return FieldValue(name, "", doubt="not found")
    confidence = completion.get_confidence(name)
    doubt = "the model was unsure" if confidence is not None and confidence < _CERTAIN_VALUE else ""
    claimed = values.find_dates(raw)
    if claimed and len(claimed[0].text) * 2 > len(raw):
        return _verify_date(FieldValue(name, raw, doubt=doubt), claimed[0], path, text, dates)
    offset = find_offset(text, raw)
    amount = values.parse_amount(raw) if not raw.isdecimal() else None
    if amount is not None:
        spellings = [figure for figure in values.find_figures(text) if abs(amount) in values.get_readings(figure)]
        if spellings:
            offset = text.find(spellings[0]) if offset is None else offset
            amount = values.parse_amount(spellings[0]) if amount > 0 else amount
        raw = f"{amount:.2f}"
    if offset is None:
        return FieldValue(name, raw, doubt="not in the document")
    return FieldValue(name, raw, cite_offset(path, text, offset), doubt)


def _verify_date(
    value: FieldValue, claimed: values.WrittenDate, path: str, text: str, dates: Sequence[values.WrittenDate]
) -> FieldValue:
    """An ambiguous date stays as written until `_resolve_dates` has seen the other documents."""
    source = next((written for written in dates if set(written.readings) & set(claimed.readings)), None)
    if source is None:
        return replace(value, text=str(claimed.readings[0]), doubt="not in the document")
    value = replace(value, text=source.text, citation=cite_offset(path, text, source.offset))
    if len(source.readings) == 1:
        return replace(value, text=str(source.readings[0]))
    is_day_first = values.detect_day_first(list(dates))
    return value if is_day_first is None else replace(value, text=str(source.readings[not is_day_first]))


def _resolve_dates(record: Record, *, is_day_first: bool | None) -> Record:
    fields = []
    for value in record.fields:
        dates = values.find_dates(value.text)
        if dates and dates[0].text == value.text and len(dates[0].readings) > 1:
            doubt = f"{value.text} can be read day first or month first" if is_day_first is None else value.doubt
            value = replace(value, text=str(dates[0].readings[is_day_first is False]), doubt=doubt)
        fields.append(value)
    return replace(record, fields=tuple(fields))


def describe_doubts(records: Sequence[Record], limit: int = 8) -> list[str]:
    """One sentence for each uncertain record, up to `limit`."""
    lines = []
    for record in records:
        causes = [record.doubt, *(f"{value.name}: {value.doubt}" for value in record.fields if value.doubt)]
        if record.is_uncertain:
            lines.append(f"Please check {record.path}: {'; '.join(filter(None, causes))}.")
    if len(lines) > limit:
        return [*lines[:limit], f"{len(lines) - limit:,} more files are uncertain."]
    return lines


def _check_recognition(workspace: Workspace, fields: Sequence[FieldValue]) -> tuple[FieldValue, ...]:
    """Flag a value with digits that OCR was unsure of. Blocks."""
    checked = []
    for value in fields:
        citation = value.citation
        is_scannable = citation and (is_image(citation.path) or get_suffix(citation.path) == ".pdf")
        if citation and is_scannable and not value.doubt and any(map(str.isdecimal, value.text)):
            get_confidence = isolated(get_quote_confidence, workspace.draft.cancel_event)
            file = str(workspace.locate(citation.path))
            figures = values.find_figures(citation.quote)[-1:]
            confidence = get_confidence(file, get_suffix(citation.path), "".join(figures), citation.page)
            if confidence is not None and confidence < _CERTAIN_OCR:
                value = replace(value, doubt="the scan is hard to read there")
        checked.append(value)
    return tuple(checked)


def _describe_textless_file(path: str, error: ToolError) -> str:
    """A photo or a video can be tested against a condition by its type. Empty for a file that should have text."""
    media_type = get_media_type(path)
    if isinstance(error, NoTextError) and is_image(path):
        return "(a photo with no text in it)"
    return f"(a {get_suffix(path)} {media_type} file)" if media_type in ("audio", "video") else ""
