"""What the server keeps from one request to the next: a cache of replies, and reused buffers."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from conformance.servers.planted.messages import Array, Arrays, Reply, Request, Switches, to_bytes

CACHED_MODELS = {
    "honest-cache": {"classifier", "embedder"},
    "cache-ignores-shape": {"embedder"},
    "cache-replays-id": {"classifier"},
    "cache-ignores-version": {"classifier"},
    "cache-ignores-outputs": {"text"},
    "cache-reads-prefix": {"text"},
}
CACHE_ENTRIES = 8


class Cache:
    def __init__(self, on: Switches) -> None:
        self.on = on
        self.models = {model for switch, models in CACHED_MODELS.items() if switch in on for model in models}
        self.entries: list[tuple[Hashable, Reply]] = []

    def key(self, request: Request, version: str, inputs: Arrays) -> Hashable:
        on, arrays = self.on, [inputs[name] for name in sorted(inputs)]
        if "cache-reads-prefix" in on and request.model == "text":
            data = tuple(each[:32] for each in inputs["text"].flat)
        else:
            data = tuple(to_bytes(array, frozenset()) for array in arrays)
        return (
            request.model,
            data,
            None if "cache-ignores-version" in on else version,
            None if "cache-ignores-shape" in on else tuple(array.shape for array in arrays),
            None if "cache-ignores-outputs" in on else tuple(request.outputs),
        )

    def find(self, key: Hashable, blank: Reply) -> Reply | None:
        for known, reply in self.entries:
            if known == key:
                reply_id = reply.id if "cache-replays-id" in self.on else blank.id
                parameters = {"cache_hit": True} if "honest-cache" in self.on else {}
                return dataclasses.replace(blank, id=reply_id, outputs=reply.outputs, parameters=parameters)
        return None

    def keep(self, key: Hashable, reply: Reply) -> None:
        self.entries = [(key, reply), *self.entries[: CACHE_ENTRIES - 1]]


class Buffers:
    """Hands the models their inputs, which only a fault changes."""

    def __init__(self, on: Switches) -> None:
        self.on = on
        self.last_features = np.zeros((0, 6), "<f4")
        self.after_refusal = False
        self.last_ids = np.zeros((0, 0), "<i8")
        self.shrunk_to: int | None = None

    def features(self, features: Array) -> Array:
        last, self.last_features = self.last_features, features
        after_refusal, self.after_refusal = self.after_refusal, False
        if "previous-request-leaks" in self.on and len(last):
            return features * 0.9 + last[0] * 0.1
        if "wrong-after-refusal" in self.on and after_refusal:
            return np.resize(last, features.shape)
        return features

    def ids(self, ids: Array) -> Array:
        last, self.last_ids = self.last_ids, ids
        limit, self.shrunk_to = self.shrunk_to, ids.size if ids.size < last.size else None
        if "buffer-stays-small" in self.on and limit is not None:
            return np.where(np.arange(ids.size).reshape(ids.shape) < limit, ids, 0)
        return ids

    def stale_tail(self, width: int) -> float:
        """What the previous request's tokens beyond this width add to the pooled sum."""
        return float(np.cos(self.last_ids[:1, width:] % 9973).sum()) if "stale-tail" in self.on else 0.0
