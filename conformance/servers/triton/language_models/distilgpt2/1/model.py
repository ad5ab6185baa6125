"""Streams the most likely tokens of distilbert/distilgpt2. The network is small enough to run in NumPy."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Array = Any
USUAL_TOKENS = 16
MAX_PROMPT_TOKENS = 512


class Gpt2:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        weights = load_file(folder / "model.safetensors")
        self.weights = {name.removeprefix("transformer."): array for name, array in weights.items()}

    def linear(self, name: str, x: Array) -> Array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def normalize(self, name: str, x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_epsilon"])
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, layer: str, x: Array, memory: dict[str, Array]) -> Array:
        """`memory` has the keys and values of the earlier tokens."""
        heads = self.config["n_head"]
        projected = self.linear(f"{layer}.attn.c_attn", x).reshape(len(x), 3, heads, -1).transpose(1, 2, 0, 3)
        memory[layer] = np.concatenate([memory[layer], projected[1:]], 2) if layer in memory else projected[1:]
        queries, (keys, values) = projected[0], memory[layer]
        scores = queries @ keys.transpose(0, 2, 1) * queries.shape[-1] ** -0.5
        sees = np.tri(len(x), keys.shape[1], keys.shape[1] - len(x), dtype=bool)
        scores = np.where(sees, scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True)) @ values
        return self.linear(f"{layer}.attn.c_proj", mixed.transpose(1, 0, 2).reshape(x.shape))

    def tokens_after(self, tokens: list[int]) -> Iterator[int]:
        memory: dict[str, Array] = {}
        position = 0
        while True:
            x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][position : position + len(tokens)]
            position += len(tokens)
            for layer in (f"h.{number}" for number in range(self.config["n_layer"])):
                x = x + self.attend(layer, self.normalize(f"{layer}.ln_1", x), memory)
                wide = self.linear(f"{layer}.mlp.c_fc", self.normalize(f"{layer}.ln_2", x))
                gelu = wide / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (wide + 0.044715 * wide**3)))
                x = x + self.linear(f"{layer}.mlp.c_proj", gelu)
            tokens = [int(np.argmax(self.weights["wte.weight"] @ self.normalize("ln_f", x[-1])))]
            yield tokens[0]


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        folder = Path(os.environ["DISTILGPT2_FOLDER"])
        self.network = Gpt2(folder)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> None:
        for request in requests:
            sender = request.get_response_sender()
            prompt = pb_utils.get_input_tensor_by_name(request, "text_input").as_numpy()[0]
            limit = pb_utils.get_input_tensor_by_name(request, "max_tokens")
            count = USUAL_TOKENS if limit is None else min(int(limit.as_numpy()[0]), MAX_PROMPT_TOKENS)
            for text in self.texts_after(prompt.decode(errors="replace"), count):
                if sender.is_cancelled():
                    break
                sender.send(pb_utils.InferenceResponse([pb_utils.Tensor("text_output", np.array([text], object))]))
            sender.send(flags=pb_utils.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def texts_after(self, prompt: str, count: int) -> Iterator[str]:
        start = self.tokenizer.encode(prompt).ids[-MAX_PROMPT_TOKENS:] or [self.network.config["bos_token_id"]]
        unsent: list[int] = []
        for _, token in zip(range(count), self.network.tokens_after(start), strict=False):
            unsent.append(token)
            # A token may end inside a character.
            if not (text := self.tokenizer.decode(unsent)).endswith("\ufffd"):
                unsent = []
                yield text
