"""Train the intent classifier on requests/*.tsv and write its weights into the package.

The requests are model-written and model-labelled, without access to the benchmarks. README.md has the format.
With --evaluate, each file in turn is held out and scored instead.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from desktop_agent.models.intents import classifier
from desktop_agent.models.intents.features import BUCKET_COUNT, extract_features

REQUESTS_DIRECTORY = Path(__file__).with_name("requests")
FLAGS = ("except", "dependent", "folder")
ACTIONS_WITH_OUTPUT = ("tabulate", "write", "convert", "pages", "join", "mail_merge", "archive")
EPOCH_COUNT = 8
LEARNING_RATE = 1.3
INITIAL_SQUARED_GRADIENT = 0.2
DROPOUT = 0.3
QUANTIZATION_STEP = 0.4


@dataclass(frozen=True)
class Sample:
    source: str
    text: str
    values: dict[str, str]  # by attribute


def read_samples(directory: Path = REQUESTS_DIRECTORY) -> list[Sample]:
    samples = []
    for path in sorted(directory.glob("*.tsv")):
        for line in path.read_text("utf-8").splitlines():
            labels, _, text = line.partition("\t")
            action, *others = labels.split()
            values = {"action": action} | dict(label.split("=") for label in others if "=" in label)
            flags = [flag for flag in FLAGS if flag != "folder" or action in ACTIONS_WITH_OUTPUT]
            samples.append(
                Sample(path.stem, text, values | {flag: "yes" if flag in others else "no" for flag in flags})
            )
    return samples


def train_weights(samples: Sequence[Sample]) -> classifier.Weights:
    """Softmax regression for each attribute, on the samples that have it, by AdaGrad with feature dropout."""
    labels = sorted({pair for sample in samples for pair in sample.values.items()})
    groups = np.array([[first == second for first, _ in labels] for second, _ in labels], np.float32)
    targets = np.array([[sample.values.get(name) == value for name, value in labels] for sample in samples], np.float32)
    features = [np.array(extract_features(sample.text)) for sample in samples]
    matrix = np.zeros((BUCKET_COUNT, len(labels)), np.float32)
    squared_gradients = np.full_like(matrix, INITIAL_SQUARED_GRADIENT)
    rng = np.random.default_rng(0)
    for _ in range(EPOCH_COUNT):
        for index in rng.permutation(len(samples)):
            rows = features[index][rng.random(len(features[index])) >= DROPOUT]
            scale = 1 / np.sqrt(len(features[index])) / (1 - DROPOUT)
            odds = np.exp(matrix[rows].sum(axis=0) * scale)
            gradient = (odds / (groups @ odds) - targets[index]) * (groups @ targets[index]) * scale
            squared_gradients[rows] += gradient**2
            matrix[rows] -= LEARNING_RATE * gradient / np.sqrt(squared_gradients[rows])
    return {
        "labels": np.array([f"{name}={value}" for name, value in labels]),
        "matrix": np.round(matrix / QUANTIZATION_STEP).astype(np.int8),
        "scale": np.array(QUANTIZATION_STEP),
    }


def evaluate_samples(samples: Sequence[Sample]) -> None:
    correct_counts = Counter[str]()
    counts = Counter[str]()
    for source in sorted({sample.source for sample in samples}):
        if source.startswith("english"):  # Holding out another file would remove its languages.
            weights = train_weights([sample for sample in samples if sample.source != source])
            for sample in (sample for sample in samples if sample.source == source):
                intent = classifier.apply_weights(weights, sample.text)
                for name, value in sample.values.items():
                    counts[name] += 1
                    correct_counts[name] += max(intent[name], key=intent[name].__getitem__) == value
    for name, count in counts.most_common():
        print(f"{name:10} {correct_counts[name]:5} of {count:5}  {correct_counts[name] / count:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluate", action="store_true")
    if parser.parse_args().evaluate:
        evaluate_samples(read_samples())
    else:
        weights_path = Path(classifier.__file__).with_name(classifier.WEIGHTS_NAME)
        np.savez_compressed(weights_path, allow_pickle=False, **train_weights(read_samples()))


if __name__ == "__main__":
    main()
