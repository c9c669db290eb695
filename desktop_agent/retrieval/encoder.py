"""The forward pass of a ModernBERT sentence encoder in NumPy. This runs in the embedding worker process."""

import functools
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

type Matrix = NDArray[np.float32]

_MAX_TOKENS = 256
_MAX_THREADS = 8
_HEADER_LENGTH_BYTES = 8
_TOKEN_EMBEDDINGS = "embeddings.tok_embeddings.weight"


class Encoder:
    def __init__(self, model_directory: Path) -> None:
        self._config = json.loads((model_directory / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        tensors = _map_tensors(model_directory / "model.safetensors")
        self._token_embeddings = tensors.pop(_TOKEN_EMBEDDINGS)  # stays memory-mapped: few rows are ever read
        self._weights = {name.removesuffix(".weight"): _convert_bfloat16(data) for name, data in tensors.items()}

    def encode_text(self, text: str) -> Matrix:
        """The unit vector of the first token's final hidden state."""
        token_ids = self._tokenizer.encode(text).ids
        hidden = self._normalize_layer(_convert_bfloat16(self._token_embeddings[token_ids]), "embeddings.norm")
        for layer in range(self._config["num_hidden_layers"]):
            hidden += self._apply_attention(hidden, layer)
            if layer == self._config["num_hidden_layers"] - 1:
                hidden = hidden[:1]
            hidden += self._apply_feed_forward(hidden, layer)
        vector = self._normalize_layer(hidden, "final_norm")[0]
        return np.asarray(vector / np.linalg.norm(vector))

    def _normalize_layer(self, hidden: Matrix, name: str) -> Matrix:
        centered = hidden - hidden.mean(axis=1, keepdims=True)
        variance = np.square(centered).mean(axis=1, keepdims=True)
        return np.asarray(centered / np.sqrt(variance + self._config["norm_eps"]) * self._weights[name])

    def _apply_projection(self, hidden: Matrix, name: str) -> Matrix:
        return np.asarray(self._weights[name] @ hidden.T).T

    def _apply_attention(self, hidden: Matrix, layer: int) -> Matrix:
        token_count = len(hidden)
        is_global = layer % self._config["global_attn_every_n_layers"] == 0
        if layer:
            hidden = self._normalize_layer(hidden, f"layers.{layer}.attn_norm")
        projected = self._apply_projection(hidden, f"layers.{layer}.attn.Wqkv")
        heads = projected.reshape(token_count, 3, self._config["num_attention_heads"], -1).transpose(1, 2, 0, 3)
        theta = self._config["global_rope_theta" if is_global else "local_rope_theta"]
        queries, keys = _rotate_by_position(heads[:2], theta)
        scores = queries @ keys.transpose(0, 2, 1) / math.sqrt(heads.shape[-1])
        if not is_global:
            positions = np.arange(token_count)
            scores[:, abs(positions[:, np.newaxis] - positions) > self._config["local_attention"] // 2] = -np.inf
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        context = weights @ heads[2] / weights.sum(axis=2, keepdims=True)
        return self._apply_projection(context.transpose(1, 0, 2).reshape(token_count, -1), f"layers.{layer}.attn.Wo")

    def _apply_feed_forward(self, hidden: Matrix, layer: int) -> Matrix:
        normalized = self._normalize_layer(hidden, f"layers.{layer}.mlp_norm")
        inputs, gate = np.split(self._apply_projection(normalized, f"layers.{layer}.mlp.Wi"), 2, axis=1)
        activated = inputs * (0.5 + 0.5 * np.tanh(inputs / 2))  # SiLU
        return self._apply_projection(activated * gate, f"layers.{layer}.mlp.Wo")


def encode_texts(model_directory: str, texts: list[str]) -> bytes:
    """The float32 rows of the unit vectors of `texts`."""
    encoder = _load_encoder(model_directory)
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as executor:
        return np.array(list(executor.map(encoder.encode_text, texts)), dtype=np.float32).tobytes()


@functools.lru_cache(maxsize=1)
def _load_encoder(model_directory: str) -> Encoder:
    return Encoder(Path(model_directory))


def _map_tensors(file: Path) -> dict[str, NDArray[np.uint16]]:
    """Memory-map a safetensors file of bfloat16 tensors, which the safetensors library cannot load into NumPy."""
    content = np.asarray(np.memmap(file, mode="r"))
    data_offset = _HEADER_LENGTH_BYTES + int.from_bytes(content[:_HEADER_LENGTH_BYTES].tobytes(), "little")
    header = json.loads(content[_HEADER_LENGTH_BYTES:data_offset].tobytes())
    header.pop("__metadata__", None)
    data = content[data_offset:]
    return {
        name: data[slice(*entry["data_offsets"])].view(np.uint16).reshape(entry["shape"])
        for name, entry in header.items()
    }


def _convert_bfloat16(data: NDArray[np.uint16]) -> Matrix:
    return (data.astype(np.uint32) << 16).view(np.float32)


def _rotate_by_position(vectors: Matrix, theta: float) -> Matrix:
    """Apply rotary position embeddings along the last two axes: position and head dimension."""
    token_count, size = vectors.shape[-2:]
    angles = np.outer(np.arange(token_count), theta ** (-np.arange(0, size, 2) / size)).astype(np.float32)
    cosines = np.cos(angles)
    sines = np.sin(angles)
    first, second = np.split(vectors, 2, axis=-1)
    return np.concatenate([first * cosines - second * sines, second * cosines + first * sines], axis=-1)
