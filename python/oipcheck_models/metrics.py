"""A model's own metrics. Their values live in oipcheck, where the model's instances share them."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

from . import server
from .errors import TritonModelException, require_type
from .pipes import Outgoing


class MetricKind(enum.Enum):
    COUNTER = "counter"
    GAUGE = "gauge"
    HISTOGRAM = "histogram"


class Metric:
    def __init__(self, kind: MetricKind, number: int) -> None:
        self._server = server.connected()
        self._kind = kind
        self._number = number

    def increment(self, value: float) -> None:
        self._require_kind("increment", MetricKind.COUNTER, MetricKind.GAUGE)
        if self._kind is MetricKind.COUNTER and (value < 0 or math.isnan(value)):
            raise TritonModelException(f"a counter cannot be incremented by {value}")
        self._change("increment", value)

    def set(self, value: float) -> None:
        self._require_kind("set", MetricKind.GAUGE)
        self._change("set", value)

    def observe(self, value: float) -> None:
        self._require_kind("observe", MetricKind.HISTOGRAM)
        self._change("observe", value)

    def value(self) -> float:
        self._require_kind("value", MetricKind.COUNTER, MetricKind.GAUGE)
        return float(self._server.ask({"op": "read_metric", "metric": self._number}))

    def __del__(self) -> None:
        self._server.send_from_destructor({"op": "drop_metric", "metric": self._number})

    def _require_kind(self, method: str, *kinds: MetricKind) -> None:
        if self._kind not in kinds:
            raise TritonModelException(f"a {self._kind.value} has no {method}()")

    def _change(self, how: str, value: float) -> None:
        head = {"op": "change_metric", "metric": self._number, "how": how, "value": repr(float(value))}
        self._server.send(Outgoing(head))


class MetricFamily:
    COUNTER = MetricKind.COUNTER
    GAUGE = MetricKind.GAUGE
    HISTOGRAM = MetricKind.HISTOGRAM

    def __init__(self, name: str, description: str, kind: MetricKind) -> None:
        require_type("the name of a MetricFamily", name, str)
        require_type("the description of a MetricFamily", description, str)
        require_type("the kind of a MetricFamily", kind, MetricKind)
        self._name = name
        self._description = description
        self._kind = kind

    def Metric(self, labels: dict[str, str] | None = None, buckets: Sequence[float] | None = None) -> Metric:
        require_type("labels", labels, dict, type(None))
        for name, value in (labels or {}).items():
            require_type(f"the value of the label {name!r}", value, str)
        if (buckets is not None) != (self._kind is MetricKind.HISTOGRAM):
            raise TritonModelException("a histogram needs buckets, and no other metric takes them")
        number = server.connected().new_number()
        server.connected().ask(
            {
                "op": "add_metric",
                "metric": number,
                "name": self._name,
                "description": self._description,
                "kind": self._kind.value,
                "labels": labels or {},
                "buckets": [repr(float(bound)) for bound in ([] if buckets is None else buckets)],
            }
        )
        return Metric(self._kind, number)
