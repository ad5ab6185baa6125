"""Writes a stub as the body of POST /oipcheck/stubs. The mock checks it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Union

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# In place of an array there may be a dictionary, with the keys that a tensor has in a stub of a YAML file.
Tensors = Mapping[str, Union["ArrayLike", Mapping[str, Any]]]


class StubOptions(TypedDict, total=False):
    """What a stub may have beside its outputs. The names are those of a stub in a YAML file."""

    error: str | Mapping[str, str]  # This is a message, or {"class": "unavailable", "message": ...}.
    stream: Sequence[Tensors]  # These are the outputs of each response of a decoupled model.
    parameters: Mapping[str, Any]  # These are the parameters of the response.
    inputs: Tensors  # The stub matches only requests that have these inputs.
    match: Mapping[str, Any]  # It may have version, id, state, headers, parameters and outputs.
    takes: float | str  # This is a number of seconds, or a text such as "200ms".
    next_state: str
    per_sequence: bool
    name: str


class StubBody:
    def __init__(self, model: str, outputs: Tensors | None, options: StubOptions) -> None:
        unknown = sorted(set(options) - set(StubOptions.__annotations__))
        if unknown:
            raise TypeError(f"a stub has no {unknown[0]!r}; it takes outputs, {', '.join(StubOptions.__annotations__)}")
        if [outputs is not None, "error" in options, "stream" in options].count(True) != 1:
            raise TypeError(f"the stub for model {model!r} needs exactly one of outputs, error and stream")
        self.binary = bytearray()
        stub = {key: value for key, value in options.items() if key in ("takes", "next_state", "per_sequence", "name")}
        if isinstance(stub.get("takes"), (int, float)):
            stub["takes"] = f"{stub['takes']:.6f}s"
        stub.update(model=model, match=self._match(options), respond=self._respond(outputs, options))
        self.json = json.dumps(stub, allow_nan=False, default=_plain_value).encode()

    def _match(self, options: StubOptions) -> dict[str, Any]:
        match = dict(options.get("match", {}))
        if "inputs" in options and "inputs" in match:
            raise TypeError("a stub's inputs are given both by themselves and in its match")
        inputs = options.get("inputs", match.get("inputs"))
        if inputs is not None:
            match["inputs"] = self._tensors("inputs", inputs)
        return match

    def _respond(self, outputs: Tensors | None, options: StubOptions) -> dict[str, Any]:
        respond: dict[str, Any] = {}
        if outputs is not None:
            respond["outputs"] = self._tensors("outputs", outputs)
        if "error" in options:
            error = options["error"]
            respond["error"] = {"message": error} if isinstance(error, str) else error
        if "stream" in options:
            respond["stream"] = [{"outputs": self._tensors("each response", each)} for each in options["stream"]]
        if "parameters" in options:
            respond["parameters"] = options["parameters"]
        return respond

    def _tensors(self, what: str, tensors: Tensors) -> list[dict[str, Any]]:
        from . import arrays

        if not isinstance(tensors, Mapping):
            raise TypeError(f"{what} of a stub must map names to arrays, and not be a {type(tensors).__name__}")
        entries = []
        for name, value in tensors.items():
            if isinstance(value, Mapping):
                entries.append({"name": name, **value})
                continue
            described, piece = arrays.encode(name, value)
            entries.append({**described, "binary_data_offset": len(self.binary), "binary_data_size": len(piece)})
            self.binary += piece
        return entries


def _plain_value(value: Any) -> Any:
    """Gives the JSON encoder a value that it knows, in place of NumPy's scalars and arrays and of other mappings."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a stub cannot hold a {type(value).__name__}")
