"""The entries of the mock's journal, as objects for a test and as text for a failure."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from .errors import OipcheckError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Json = dict[str, Any]

_MAX_CALLS_SHOWN = 50


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What the mock meant to send. A fault that only delays or breaks the delivery does not show here."""

    status: int | str | None  # This is HTTP's number or gRPC's name, once a client's reply has begun.
    error: str | None
    stub: str | None
    nearest_stub: str | None
    responses: int
    ended: bool
    cancelled: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """An inference request that the mock has received."""

    number: int
    call: str
    wire: str
    streamed: bool
    model: str
    version: str
    id: str
    headers: dict[str, str]  # The names are in lower case.
    parameters: dict[str, Any]
    datatypes: dict[str, str]  # This has the datatype of each input.
    outputs: list[str]  # These are the names that it has asked for.
    made_up: bool
    outcome: Outcome
    _arrays: dict[str, NDArray[Any]] = dataclasses.field(repr=False)
    _why_no_arrays: str | None = dataclasses.field(repr=False)

    @property
    def inputs(self) -> dict[str, NDArray[Any]]:
        """It is an error to read these if the request was malformed, or had an input in shared memory."""
        if self._why_no_arrays is not None:
            raise OipcheckError(f"request {self.number} to model {self.model!r} has no arrays: {self._why_no_arrays}")
        return self._arrays


def read_requests(report: Json) -> list[Request]:
    entries = report["requests"]
    remedy = "give it more room with journal_bytes or --journal-bytes, or reset the mock more often"
    if report["count"] > len(entries):
        raise OipcheckError(f"the journal has kept only {len(entries)} of {report['count']} requests; {remedy}")
    for entry in entries:
        for tensor in entry["inputs"]:
            if "hex" not in tensor and "error" not in tensor:
                raise OipcheckError(
                    f"the journal has not kept input {tensor['name']!r} of request {entry['number']} "
                    f"to model {entry['model']!r}; {remedy}"
                )
    return [_request_in(entry) for entry in entries]


def _request_in(entry: Json) -> Request:
    return Request(
        **{key: entry[key] for key in ("number", "call", "wire", "streamed", "model", "version", "id", "headers")},
        parameters=entry.get("parameters", {}),
        datatypes={tensor["name"]: tensor["datatype"] for tensor in entry["inputs"]},
        outputs=[output["name"] for output in entry["outputs"]],
        made_up=entry.get("made_up", False),
        outcome=Outcome(**{field.name: entry["outcome"].get(field.name) for field in dataclasses.fields(Outcome)}),
        _arrays={tensor["name"]: _array_in(tensor) for tensor in entry["inputs"] if "hex" in tensor},
        _why_no_arrays=_why_no_arrays(entry),
    )


def _array_in(tensor: Json) -> NDArray[Any]:
    from . import arrays

    return arrays.decode(tensor, bytearray.fromhex(tensor["hex"]))


def _why_no_arrays(entry: Json) -> str | None:
    if "error" in entry:
        return f"it could not be decoded ({entry['error']})"
    names = set()
    for tensor in entry["inputs"]:
        if "shared_memory_region" in tensor.get("parameters", {}):
            return f"input {tensor['name']!r} was in shared memory, which the journal does not read"
        if "error" in tensor:
            return f"input {tensor['name']!r} is malformed ({tensor['error']})"
        if tensor["name"] in names:
            return f"input {tensor['name']!r} appears twice"
        names.add(tensor["name"])
    return None


def describe_calls(calls: list[Json]) -> str:
    """Leaves out the headers, which may hold credentials."""
    if not calls:
        return "The mock has had no call."
    lines = []
    if len(calls) > _MAX_CALLS_SHOWN:
        lines.append(f"{len(calls) - _MAX_CALLS_SHOWN} earlier calls are left out.")
    for call in calls[-_MAX_CALLS_SHOWN:]:
        words = [call["call"], call["model"], f"({call['wire']}):", _describe_outcome(call)]
        lines.append(" ".join(word for word in words if word))
        lines += [f"    {_describe_input(tensor)}" for tensor in call["inputs"]]
    return "\n".join(lines)


def _describe_outcome(call: Json) -> str:
    outcome = call["outcome"]
    parts = [str(outcome.get("status", "ended" if outcome["ended"] else "no reply yet"))]
    if "stub" in outcome:
        parts.append(f"from {outcome['stub']!r}")
    if call.get("made_up"):
        parts.append("with made-up outputs")
    if outcome["cancelled"]:
        parts.append("cancelled")
    if "error" in outcome:
        parts.append(outcome["error"])
    return ", ".join(parts)


def _describe_input(tensor: Json) -> str:
    text = f"{tensor['name']} {tensor['datatype']} {tensor['shape']}"
    if "hex" in tensor:
        text += f" = {_array_in(tensor).tolist()}"
    return text
