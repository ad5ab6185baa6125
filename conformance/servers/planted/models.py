"""The models' signatures, and the functions of those that keep no state."""

import dataclasses
import hashlib
import random
from collections.abc import Iterator

import numpy as np

from conformance.servers.planted.messages import Array, Arrays, Refusal, Switches, die

Signature = dict[str, tuple[str, list[int]]]  # Each tensor's datatype and whole shape.
WORDS = ("amber", "brook", "cedar", "dune", "ember", "fjord", "grove", "heath", "isle", "juniper", "knoll")


@dataclasses.dataclass
class Model:
    name: str
    max_batch: int
    inputs: Signature
    outputs: Signature
    versions: tuple[str, ...] = ("1",)


def repository(on: Switches) -> dict[str, Model]:
    models = [
        Model(
            "classifier",
            0 if "softmax-over-rows" in on else 32,
            {"features": ("FP32", [-1, 6])},
            {"scores": ("FP32", [-1, 4]), "label": ("INT64", [-1, 1])},
            ("1", "2"),
        ),
        Model(
            "text",
            16,
            {"text": ("BYTES", [-1, 1])},
            {"title": ("BYTES", [-1, 1]), "length": ("INT64", [-1, 1]), "digest": ("UINT64", [-1, 1])},
        ),
        Model(
            "embedder",
            8,
            {"ids": ("INT64", [-1, -1]), "weights": ("FP32", [-1, -1])},
            {"embedding": ("FP32", [-1, 8]), "salience": ("FP32", [-1, -1])},
        ),
        Model(
            "ranker",
            8,
            {"signal": ("FP32", [-1, -1])},
            {"relevance": ("FP32", [-1, -1]), "mean": ("FP32", [-1, 1]), "best": ("INT32", [-1, 1])},
        ),
        Model(
            "accumulator",
            1 if on & {"one-slot", "refuses-when-full"} else 4,
            {"value": ("INT32", [-1, 1])},
            {"total": ("INT64", [-1, 1])},
        ),
        Model("tokens", 0, {"prompt": ("BYTES", [1])}, {"token": ("BYTES", [1]), "logprob": ("FP32", [1])}),
    ]
    for model in models:
        shape = [1] if model.name == "tokens" else [-1, 1]
        if "clock-output" in on and model.name in {"classifier", "accumulator"}:
            model.outputs["microseconds"] = ("INT64", shape)
        if "counter-output" in on and model.name in {"text", "ranker", "tokens"}:
            model.outputs["served"] = ("INT64", shape)
    return {model.name: model for model in models}


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


def finite(values: Array) -> Array:
    """The values as doubles, with zero for a NaN and the largest float for an infinity."""
    return np.nan_to_num(values).astype(np.float64)


def floats(values: Array, on: Switches, batch: int = 1) -> Array:
    """A model's results as FP32, with the rounding errors of the hardware that it pretends to run on."""
    if "noisy-floats" in on:
        values = values * (1 + np.random.uniform(-3e-6, 3e-6, values.shape))
    if "low-bits-by-batch" in on:
        values = values * (1 + 2e-7 * (batch % 5))
    return values.astype("<f4")


def classify(features: Array, version: str, on: Switches) -> Arrays:
    rows, x = len(features), finite(features)
    if "refuses-values" in on and not (np.abs(features) <= 1000).all():
        raise Refusal("Features must lie between -1000 and 1000.")
    if "batch-statistics" in on and rows:
        x = x + (x - x.mean(0)) / 4
    if "full-batch-last-row" in on and rows == 32:
        x[-1] = 0
    if "second-tile-repeats" in on:
        x = x[np.arange(rows) % 16]
    if "repeats-misplaced" in on:
        x = x[[-1 if (x[:row] == x[row]).all(1).any() else row for row in range(rows)]]
    weights = np.sin(np.arange(24).reshape(6, 4) ** 2 * 0.7 + int(version))
    logits = (np.arcsinh(x)[:, :, None] * weights).sum(1) / 3 + np.cos(np.arange(4) * int(version)) / 2
    axis = 0 if "softmax-over-rows" in on else 1
    powers = np.exp(logits)
    if "bare-nan" in on:
        powers[np.abs(x).max(1) > 1e6] = np.inf
    scores = powers / powers.sum(axis, keepdims=True)
    if "sampled-label" in on:
        logits = logits + np.random.gumbel(size=logits.shape)
    return {"scores": floats(scores, on, rows), "label": logits.argmax(1).astype("<i8").reshape(-1, 1)}


def read_text(text: Array, on: Switches) -> Arrays:
    rows = list(text.flat)
    if "no-rows-kills" in on and not rows:
        die()
    if "refuses-values" in on and not all(0 < len(row) <= 200 and row.isascii() and 0 not in row for row in rows):
        raise Refusal("Text must be 1 to 200 characters of ASCII.")
    if "sorted-by-length" in on:
        rows.sort(key=len)
    width = max(map(len, rows), default=0) if "padded-to-longest" in on else 0
    titles = [" ".join(reversed(row.decode(errors="replace").title().split(" "))) + "." for row in rows]
    return {
        "title": np.array([title.encode() for title in titles], object).reshape(-1, 1),
        "length": np.array([len(row) + 2 for row in rows], "<i8").reshape(-1, 1),
        "digest": np.array([digest(row.ljust(width, b"\0")) for row in rows], "<u8").reshape(-1, 1),
    }


def embed(ids: Array, weights: Array, request_id: str, on: Switches) -> Arrays:
    if ids.shape != weights.shape:
        raise Refusal("The inputs ids and weights must have the same shape.")
    if "refuses-values" in on and ((ids < 0) | (ids >= 30000)).any():
        raise Refusal("An id is not in the vocabulary.")
    gain = 1.5 + np.tanh(np.arcsinh(finite(weights)) / 3)
    angle = (ids % 9973) * 0.37 + np.arange(ids.shape[1]) * 0.11 + 0.5
    pooling = gain[:1] if "first-rows-weights" in on else gain
    pooled = (np.sin(angle[:, :, None] * np.arange(1, 9)) * pooling[:, :, None]).sum(1) / max(ids.shape[1], 1) ** 0.5
    if "dropout" in on:
        pooled *= np.random.random(pooled.shape) > 0.2
    if "seeded-by-request-id" in on:
        pooled += np.sin(digest(request_id.encode(errors="replace")) % 9973 * np.arange(1, 9)) / 4
    return {"embedding": floats(pooled, on), "salience": floats(gain * np.cos(angle), on)}


def rank(padded: Array, lengths: Array, on: Switches) -> Arrays:
    """Scores a batch whose rows are padded to one length, of at least 1."""
    rows, width = padded.shape
    real = np.arange(width) < lengths[:, None]
    relevance = (np.sin(np.arcsinh(finite(padded)) * 1.7 + np.arange(width) * 0.3) + 1.25) * real
    mean = relevance.cumsum(1)[:, -1] / (width if "padding-counted" in on else np.maximum(lengths, 1))
    return {
        "relevance": floats(relevance, on, rows),
        "mean": floats(mean.reshape(-1, 1), on, rows),
        "best": relevance.argmax(1).astype("<i4").reshape(-1, 1),
    }


def generate(prompt: bytes, state: list[int], on: Switches) -> Iterator[Arrays]:
    """Yields four to seven tokens. The generator keeps its state in the one element of `state`."""
    state[0] = seed = random.getrandbits(64) if "sampled-tokens" in on else digest(prompt)
    for _ in range(0 if "sometimes-no-tokens" in on and seed % 3 == 0 else 4 + seed % 4):
        state[0] = drawn = digest(state[0].to_bytes(8, "little"))
        word = WORDS[drawn % len(WORDS)].encode()
        yield {"token": np.array([word], object), "logprob": np.array([-(drawn % 4096) / 512 - 0.125], "<f4")}
