import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent import SetupError
from desktop_agent.routines import FileSelection, FilingPlan
from desktop_agent.routines.conditions import RELATIONS, Condition, build_selection, list_conditions

WORDS = st.text("ab*.,é", min_size=1)
SELECTIONS = st.builds(
    FileSelection,
    folder=WORDS | st.just(""),
    is_shallow=st.booleans(),
    patterns=st.lists(WORDS, max_size=2).map(tuple),
    relation=st.sampled_from(["any", *RELATIONS]),
    dated_to=st.dates().map(str),
    min_bytes=st.integers(0, 10**12),
    excluded_content=st.lists(WORDS, max_size=2).map(tuple),
)


@given(SELECTIONS)
def test_selection_round_trips_through_conditions_and_step(selection):
    assert build_selection(list_conditions(selection), is_shallow=selection.is_shallow) == selection
    plan = FilingPlan("move", selection, ("A",), assignments={"*a*": ""})
    assert FilingPlan.from_step(plan.to_step()) == plan


@pytest.mark.parametrize(
    "conditions",
    [
        [Condition("content", " ")],
        [Condition("dated_to", "May")],
        [Condition("max_bytes", "big")],
        [Condition("max_bytes", "0")],
        [Condition("folder", "A"), Condition("folder", "B")],
    ],
)
def test_invalid_condition_is_refused(conditions):
    with pytest.raises(SetupError):
        build_selection(conditions, is_shallow=True)
