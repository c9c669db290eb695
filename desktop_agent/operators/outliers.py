"""Flagging extracted values that the other documents of the same run contradict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from desktop_agent.core.evidence import FieldValue, Record

_MIN_CONTRADICTION_COUNT = 3
_MIN_NAME_LETTERS = 4


def flag_outliers(records: Sequence[Record], texts: Mapping[str, str]) -> list[Record]:
    """`texts` holds the text of some of the records, by path.

    A name that occurs in many documents but is extracted from few is usually the addressee.
    """
    samples = [record for record in records if record.path in texts and record.fields]
    address_counts = Counter(value.name for record in samples for value in record.fields if "@" in value.text)

    def check_value(value: FieldValue, index: int) -> FieldValue:
        if value.doubt or sum(map(str.isalpha, value.text)) < _MIN_NAME_LETTERS:
            return value
        others = [record.fields[index].text for record in samples if value.text in texts[record.path]]
        agreement_count = sum(value.text.casefold() in other.casefold() for other in others)
        if len(others) - agreement_count >= max(_MIN_CONTRADICTION_COUNT, 2 * agreement_count):
            return replace(value, doubt="other documents have it in another role")
        if "@" in value.text and address_counts[value.name] * _MIN_CONTRADICTION_COUNT < len(samples):
            return replace(value, doubt="the others have no e-mail address here")
        return value

    return [
        replace(record, fields=tuple(check_value(value, index) for index, value in enumerate(record.fields)))
        for record in records
    ]
