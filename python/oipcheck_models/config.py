"""Helpers for a model's configuration, and the object that auto_complete_config fills in."""

from __future__ import annotations

import json
from typing import Any

Json = dict[str, Any]


def _find_named(tensors: list[Json], name: str) -> Json | None:
    return next((tensor for tensor in tensors if tensor["name"] == name), None)


def get_input_config_by_name(model_config: Json, name: str) -> Json | None:
    return _find_named(model_config.get("input", []), name)


def get_output_config_by_name(model_config: Json, name: str) -> Json | None:
    return _find_named(model_config.get("output", []), name)


def using_decoupled_model_transaction_policy(model_config: Json) -> bool:
    return bool(model_config.get("model_transaction_policy", {}).get("decoupled", False))


class ModelConfig:
    """Each method raises ValueError if it would contradict what config.pbtxt says."""

    def __init__(self, model_config: str) -> None:
        self._model_config: Json = json.loads(model_config)

    def as_dict(self) -> Json:
        return self._model_config

    def set_max_batch_size(self, max_batch_size: int) -> None:
        declared = self._model_config["max_batch_size"]
        if max_batch_size < declared:
            raise ValueError(f"max_batch_size is {declared} in the configuration, so it cannot be {max_batch_size}")
        self._model_config["max_batch_size"] = max_batch_size

    def set_dynamic_batching(self) -> None:
        if "sequence_batching" in self._model_config:
            raise ValueError("the configuration has sequence_batching, so it cannot have dynamic_batching")
        self._model_config.setdefault("dynamic_batching", {})

    def add_input(self, input: Json) -> None:
        self._add_tensor("input", input, further_keys=("optional",))

    def add_output(self, output: Json) -> None:
        self._add_tensor("output", output, further_keys=())

    def set_model_transaction_policy(self, transaction_policy_dict: Json) -> None:
        policy = self._model_config.setdefault("model_transaction_policy", {})
        for key, value in transaction_policy_dict.items():
            if key != "decoupled":
                raise ValueError(f"a transaction policy has only 'decoupled', and no {key!r}")
            if policy.setdefault(key, value) != value:
                raise ValueError(f"decoupled is {policy[key]} in the configuration, so it cannot be {value}")

    def _add_tensor(self, role: str, tensor: Json, further_keys: tuple[str, ...]) -> None:
        needed_keys = ("name", "data_type", "dims")
        for key in needed_keys:
            if key not in tensor:
                raise ValueError(f"an {role} needs {key!r}, which {tensor} lacks")
        for key in tensor:
            if key not in needed_keys + further_keys:
                raise ValueError(f"{role} {tensor['name']!r} cannot have {key!r}")
        declared = _find_named(self._model_config[role], tensor["name"])
        if declared is None:
            self._model_config[role].append(tensor)
            return
        for key, value in tensor.items():
            is_left_open = declared.get(key) in (None, "TYPE_INVALID", [])
            if not is_left_open and declared[key] != value:
                raise ValueError(
                    f"{role} {tensor['name']!r} has the {key} {declared[key]} in the configuration, not {value}"
                )
        declared.update(tensor)
