"""Applying the trained weights. A request in a language that they do not cover gets nearly flat distributions."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desktop_agent.models.intents.features import extract_features

type Intent = Mapping[str, Mapping[str, float]]
type Weights = Mapping[str, NDArray[Any]]

WEIGHTS_NAME = "weights.npz"


@lru_cache(16)
def classify_request(text: str) -> Intent:
    """The probability of each value, by attribute. The first call reads the weights."""
    return apply_weights(load_weights(), text)


@cache
def load_weights() -> Weights:
    """`matrix` has a quantized row for each bucket and a column for each of `labels`, which are "attribute=value"."""
    with resources.files(__package__).joinpath(WEIGHTS_NAME).open("rb") as file:
        return dict(np.load(file))


def apply_weights(weights: Weights, text: str) -> Intent:
    features = extract_features(text)
    logits = weights["matrix"][features].sum(axis=0) * weights["scale"] / np.sqrt(len(features))
    odds = defaultdict[str, dict[str, float]](dict)
    for label, value_odds in zip(weights["labels"], np.exp(logits).tolist(), strict=True):
        attribute, _, value = str(label).partition("=")
        odds[attribute][value] = value_odds
    return {
        attribute: {value: share / sum(shares.values()) for value, share in shares.items()}
        for attribute, shares in odds.items()
    }
