import pytest

from desktop_agent.core.evidence import FieldValue, Record
from desktop_agent.operators.outliers import flag_outliers

SENDERS = ["Volt Power", "Volt Power", "Ash Surgery", "Oak Bank", "Elm School"]


@pytest.mark.parametrize(
    ("first_value", "expected_paths"), [("Volt Power", []), ("Robin Roe", ["0"]), ("post@volt.example", ["0"])]
)
def test_addressee_or_address_among_senders_is_flagged(first_value, expected_paths):
    texts = {str(index): f"{sender}\nTo Robin Roe" for index, sender in enumerate(SENDERS)}
    values = [first_value, *SENDERS[1:]]
    records = [Record(path, fields=(FieldValue("sender", value),)) for path, value in zip(texts, values, strict=True)]
    assert [record.path for record in flag_outliers(records, texts) if record.is_uncertain] == expected_paths
