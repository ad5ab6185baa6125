"""Checks requests, and runs them on the models."""

import contextlib
import itertools
import math
import threading
import time
import uuid
from collections.abc import Iterator

import numpy as np

from conformance.servers.planted import models
from conformance.servers.planted.batcher import Batcher, Job
from conformance.servers.planted.history import Buffers, Cache
from conformance.servers.planted.messages import Array, Arrays, Input, Refusal, Reply, Request, Switches
from conformance.servers.planted.sequences import Sequences, controls

TOKEN_SECONDS = 0.001
MAX_AXIS = 2**22


class Engine:
    def __init__(self, on: Switches) -> None:
        self.on = on
        self.models = models.repository(on)
        self.batcher = Batcher(self.models["ranker"].max_batch, on)
        self.sequences = Sequences(self.models["accumulator"].max_batch, on)
        self.cache, self.buffers = Cache(on), Buffers(on)
        self.served = itertools.count(1)
        self.places = threading.Semaphore(2 if "sheds-with-429" in on else 3 if "sheds-with-503" in on else 10**6)
        self.max_body = 2**15 if "small-bodies" in on else 2**26

    def model(self, name: str, version: str = "") -> models.Model:
        if name not in self.models or version not in {"", *self.models[name].versions}:
            raise Refusal("There is no such model or version.", 404)
        return self.models[name]

    def refused(self, model: str) -> None:
        """Hears from the front ends of each request that was refused."""
        if model == "ranker":
            self.batcher.neighbour_refused()
        if model == "classifier":
            self.buffers.after_refusal = True

    def infer(self, request: Request) -> Reply:
        if request.model == "tokens":
            if "unary-first-token" in self.on:
                return next(self.generate(request, [0]))
            raise Refusal("A decoupled model answers only on a stream.")
        if not self.places.acquire(blocking=False):
            raise Refusal("The server is busy. Try again later.", 429 if "sheds-with-429" in self.on else 503)
        try:
            with np.errstate(all="ignore"):
                return self.answer(request)
        finally:
            self.places.release()

    def generate(self, request: Request, state: list[int]) -> Iterator[Reply]:
        for outputs in models.generate(self.checked(request)["prompt"][0], state, self.on):
            time.sleep(TOKEN_SECONDS)
            reply = self.blank_reply(request)
            reply.outputs = self.choose(request.model, outputs, request.outputs)
            yield reply

    def blank_reply(self, request: Request) -> Reply:
        version = request.version or self.models[request.model].versions[-1]
        if "rest-answers-as-latest" in self.on and request.form in {"json", "binary"}:
            version = self.models[request.model].versions[-1]
        reply_id = request.id or (str(uuid.uuid4()) if "invents-ids" in self.on else "")
        return Reply(request.model, version, reply_id, {})

    def answer(self, request: Request) -> Reply:
        try:
            inputs = self.checked(request)
        except Refusal:
            if request.model == "accumulator":
                with contextlib.suppress(Refusal):
                    self.sequences.step_refused(request)
            raise
        reply, wanted = self.blank_reply(request), request.outputs
        key = self.cache.key(request, reply.version, inputs) if request.model in self.cache.models else None
        if key and (cached := self.cache.find(key, reply)):
            return cached
        if request.model == "ranker":
            job = Job(inputs["signal"], wanted, reply)
            self.batcher.run(job)
            outputs, wanted = reply.outputs, job.wanted
        else:
            outputs = self.compute(request, reply.version, inputs)
        reply.outputs = self.choose(request.model, outputs, wanted)
        if key:
            self.cache.keep(key, reply)
        return reply

    def compute(self, request: Request, version: str, inputs: Arrays) -> Arrays:
        on = self.on
        if request.model == "classifier":
            features = inputs["features"]
            if "no-rows-gives-one" in on and request.form == "json" and not len(features):
                features = np.zeros((1, 6), "<f4")
            latest = "grpc-runs-latest" in on and request.form in {"typed", "raw"}
            return models.classify(self.buffers.features(features), "2" if latest else version, on)
        if request.model == "text":
            return models.read_text(inputs["text"], on)
        if request.model == "embedder":
            stale = self.buffers.stale_tail(inputs["ids"].shape[1])
            outputs = models.embed(self.buffers.ids(inputs["ids"]), inputs["weights"], request.id, on)
            outputs["embedding"] += stale
            return outputs
        if len(inputs["value"]) != 1:
            raise Refusal("A step of a sequence has one row.")
        return {"total": np.array([[self.sequences.step(request, int(inputs["value"][0, 0]))]], "<i8")}

    def choose(self, model: str, outputs: Arrays, wanted: list[str]) -> Arrays:
        declared = self.models[model].outputs
        rows = len(next(iter(outputs.values())))
        for name, value in (("microseconds", time.time_ns() // 1000), ("served", next(self.served))):
            if name in declared:
                outputs[name] = np.full([rows, *declared[name][1][1:]], value, "<i8")
        names = wanted or list(declared)[: -1 if "default-drops-output" in self.on and model == "text" else None]
        return {name: outputs[name] for name in (reversed(names) if "outputs-reversed" in self.on else names)}

    def checked(self, request: Request) -> Arrays:
        """The inputs of a valid request, in their shapes."""
        model = self.model(request.model, request.version)
        controls(request)
        if "float-parameter" in self.on and any(isinstance(each, float) for each in request.parameters.values()):
            raise Refusal("A parameter must be a string, an integer or a boolean.")
        if sorted(each.name for each in request.inputs) != sorted(model.inputs):
            raise Refusal(f"The model takes the inputs {', '.join(model.inputs)}, once each.")
        if len(set(request.outputs) & set(model.outputs)) != len(request.outputs):
            raise Refusal("An output is unknown, or is named twice.")
        inputs = {each.name: self.shaped(each, *model.inputs[each.name], request.form) for each in request.inputs}
        rows = max(len(array) for array in inputs.values())
        if model.max_batch and rows > model.max_batch - ("full-batch-refused" in self.on and model.name == "text"):
            raise Refusal(f"A batch has at most {model.max_batch} rows.")
        if "refuses-no-rows" in self.on and not rows:
            raise Refusal("A batch has at least one row.")
        return inputs

    def shaped(self, given: Input, datatype: str, shape: list[int], form: str) -> Array:
        if given.datatype != datatype:
            raise Refusal(f"The input {given.name} is {datatype}.")
        if len(given.shape) != len(shape) or any(
            not 0 <= size <= MAX_AXIS or declared not in {-1, size}
            for size, declared in zip(given.shape, shape, strict=True)
        ):
            raise Refusal(f"The input {given.name} has the shape {shape}.")
        flat, count = given.flat, math.prod(given.shape)
        if "surplus-ignored" in self.on:
            flat = flat[:count]
        if "short-raw-padded" in self.on and form == "raw" and datatype == "FP32" and len(flat) < count <= MAX_AXIS:
            flat = np.pad(flat, (0, count - len(flat)))
        if len(flat) != count:
            raise Refusal(f"The input {given.name} has {len(flat)} elements, and its shape has {count}.")
        return flat.reshape(given.shape)
