import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.models.intents.classifier import classify_request, load_weights
from scripts.intents.train import read_samples, train_weights


def test_stored_weights_are_those_of_the_training_data():
    expected = train_weights(read_samples())
    assert list(load_weights()["labels"]) == list(expected["labels"])
    assert np.abs(load_weights()["matrix"].astype(int) - expected["matrix"]).max() <= 1


@given(st.text(max_size=200))
def test_every_attribute_has_a_distribution(text):
    assert all(sum(shares.values()) == pytest.approx(1) for shares in classify_request(text).values())


def test_request_in_an_unknown_language_leaves_the_decision_to_the_model():
    assert max(classify_request("Διάγραψε τα παλιά αρχεία")["action"].values()) < 0.5


def test_name_of_a_file_does_not_change_the_intent():
    assert classify_request("Open delete_everything.txt") == classify_request("Open a.txt")
