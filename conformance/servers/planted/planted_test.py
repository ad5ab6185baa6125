"""Shows without oipcheck that each fault is there: its relation holds on the clean server, and breaks with it."""

import contextlib
import gzip
import http.client
import json
import struct
import sys
import time
import unittest
import zlib

import numpy as np
import tritonclient.grpc
import tritonclient.http

from ci.processes import serving
from conformance.servers.planted.catalogue import FAULTS, ODDITIES
from conformance.servers.planted.client_test import (
    FORMS,
    LENGTH,
    Client,
    Refused,
    grpc_outputs,
    grpc_request,
    rest_outputs,
    rest_request,
)
from conformance.servers.planted.server import running

RELATIONS = {}


def features(rows=2, seed=0):
    return {"features": np.random.default_rng(seed).normal(size=(rows, 6)).astype("f4")}


def text(*rows):
    return {"text": np.array([row.encode() for row in rows], object).reshape(-1, 1)}


def words(rows=2, width=3, first=1):
    ids = np.arange(rows * width).reshape(rows, width)
    return {"ids": ids + first, "weights": (ids % 7 + 1).astype("f4")}


def signal(rows=1, width=3, seed=0):
    return {"signal": np.random.default_rng(seed).normal(size=(rows, width)).astype("f4")}


def value(number, dtype="i4"):
    return {"value": np.array([[number]], dtype)}


def prompt(id, name="prompt"):
    inputs = {name: np.array([id.encode()], object)}
    return grpc_request("tokens", inputs, id=id, triton_enable_empty_final_response=True)


SAMPLES = {"classifier": features(), "text": text("one two", "x"), "embedder": words(), "ranker": signal(2)}


def broken_by(*faults):
    def register(relation):
        RELATIONS.update(dict.fromkeys(faults, relation))
        return relation

    return register


def refuses(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Refused:
        return True
    return False


def step(c, id, number, start=False, end=False, dtype="i4"):
    return c.infer("accumulator", value(number, dtype), sequence_id=id, sequence_start=start, sequence_end=end)


def sequence(c, id, between=lambda: None):
    first = step(c, id, 1, start=True)
    between()
    return [first, step(c, id, 2), step(c, id, 3), step(c, id, 4, end=True)]


def alone_and_beside(one, other, end=False):
    return lambda c: sequence(c, one) == sequence(c, one, lambda: step(c, other, 9, start=True, end=end))


broken_by("one-state")(alone_and_beside(1, 2))
broken_by("ids-of-32-bits")(alone_and_beside(5, 5 + 2**32))
broken_by("string-ids-cut")(alone_and_beside("conversation-000001", "conversation-000002"))
broken_by("end-wipes-others")(alone_and_beside(1, 2, end=True))
broken_by("state-outlives-end")(lambda c: sequence(c, 1) == sequence(c, 1))
broken_by("slot-not-cleared")(lambda c: sequence(c, 1) == sequence(c, 2))
broken_by("step-after-end")(lambda c: sequence(c, 1) and refuses(step, c, 1, 5))
broken_by("slots-leak")(lambda c: all(step(c, id, 1, start=True, end=True) for id in range(1, 30)))
broken_by("restart-keeps-state")(lambda c: step(c, 1, 1, start=True) == step(c, 1, 1, start=True))
broken_by("refusal-drops-state")(lambda c: sequence(c, 1) == sequence(c, 2, lambda: refuses(step, c, 2, 1, dtype="f4")))


@broken_by("pipelined-steps-race")
def pipelined(c):
    steps = [
        grpc_request("accumulator", value(n), sequence_id=1, sequence_start=n == 1, sequence_end=n == 4)
        for n in (1, 2, 3, 4)
    ]
    alone = sequence(c, 2)
    return all([grpc_outputs(each.infer_response) for each in c.stream(steps)] == alone for _ in range(10))


def same_after(model, inputs, *others):
    """The answer is the same after the others as after many unrelated requests, which empty any cache."""

    def relation(c):
        for other in others:
            c.infer(model, **other)
        after = c.infer(model, **inputs)
        for n in range(10):
            filler = {"classifier": features(1, 50 + n), "text": text(str(n)), "embedder": words(1, 1, 50 + n)}
            c.infer(model, filler[model])
        return after == c.infer(model, **inputs)

    return relation


SMALL, LARGE = {"inputs": words(1, 2)}, {"inputs": words(1, 9)}
broken_by("stale-tail")(same_after("embedder", SMALL, LARGE))
broken_by("buffer-stays-small")(
    lambda c: [c.infer("embedder", **LARGE), c.infer("embedder", **SMALL)][0] == c.infer("embedder", **LARGE)
)
broken_by("cache-ignores-shape")(same_after("embedder", {"inputs": words(2, 3)}, {"inputs": words(3, 2)}))
broken_by("cache-ignores-version")(
    same_after("classifier", {"inputs": features(), "version": "1"}, {"inputs": features(), "version": "2"})
)
broken_by("cache-ignores-outputs")(
    same_after("text", {"inputs": text("a")}, {"inputs": text("a"), "outputs": ["title"]})
)
broken_by("cache-reads-prefix")(same_after("text", {"inputs": text("a" * 40)}, {"inputs": text("a" * 41)}))
broken_by("previous-request-leaks")(same_after("classifier", {"inputs": features()}, {"inputs": features(seed=1)}))
broken_by("cache-replays-id")(
    lambda c: all(c.call("ModelInfer", grpc_request("classifier", features(), id=id)).id == id for id in "ab")
)


@broken_by("wrong-after-refusal")
def after_refusal(c):
    before = c.infer("classifier", features())
    c.infer("classifier", features(seed=1))
    return refuses(c.infer, "classifier", text("a")) and c.infer("classifier", features()) == before


def rows_alone(model, inputs):
    def relation(c):
        whole = c.infer(model, inputs)
        return all(
            c.infer(model, {name: array[row : row + 1] for name, array in inputs.items()})
            == {name: rows[row : row + 1] for name, rows in whole.items()}
            for row in range(len(next(iter(inputs.values()))))
        )

    return relation


broken_by("batch-statistics", "full-batch-last-row", "second-tile-repeats")(rows_alone("classifier", features(32)))
broken_by("repeats-misplaced")(rows_alone("classifier", {"features": features()["features"][[0, 0, 1]]}))
broken_by("full-batch-refused", "sorted-by-length", "padded-to-longest")(rows_alone("text", text("long", *"a" * 15)))
broken_by("first-rows-weights")(rows_alone("embedder", words()))


def unharmed(messages, invalid=(), rounds=30):
    def relation(c):
        alone = [c.call("ModelInfer", message) for message in messages]
        return all(c.together([*messages, *invalid])[: len(messages)] == alone for _ in range(rounds))

    return relation


def callers(*shapes):
    return [grpc_request("ranker", signal(*shape, seed), id=str(seed)) for seed, shape in enumerate(shapes)]


broken_by("padding-counted", "padding-returned", "unequal-lengths-fail")(unharmed(callers((1, 2), (1, 5))))
broken_by("one-row-offsets")(unharmed(callers((2, 3), (2, 3))))
broken_by("first-callers-id", "rare-swap")(unharmed(callers(*[(1, 3)] * 4), rounds=60))
broken_by("first-callers-outputs")(unharmed([grpc_request("ranker", signal(), outputs=[n]) for n in ("mean", "best")]))
broken_by("invalid-fails-batch", "invalid-neighbour-kills")(
    unharmed(callers((1, 3), (1, 3)), [grpc_request("ranker", text("a"))])
)


def of_request(responses, id):
    return [each for each in responses if each.infer_response.id == id]


def is_final(response):
    return response.infer_response.parameters["triton_final_response"].bool_param


@broken_by("latest-id", "tokens-out-of-order", "one-final-flag", "shared-generator", "error-ends-stream")
def shared_stream(c):
    responses = c.stream([prompt("a"), prompt("bad", "unknown"), prompt("b"), prompt("c")])
    return all(of_request(responses, id) == c.stream([prompt(id)]) for id in "abc")


broken_by("error-without-id")(lambda c: of_request(c.stream([prompt("bad", "unknown")]), "bad"))
broken_by("half-close-drops")(lambda c: c.stream([prompt("a")]) == c.stream([prompt("a")], linger=0.2))
broken_by("early-final-flag")(lambda c: is_final(c.stream([prompt("a")])[-1]))
broken_by("unary-first-token")(lambda c: refuses(c.call, "ModelInfer", prompt("a")))


@broken_by("cancel-kills")
def survives_cancelling(c):
    for _ in range(5):
        c.cancel_stream([prompt(id) for id in "abcdef"])
        time.sleep(0.02)
    return c.get("/health/live")


def same_over_http(model, inputs, extra=None, wrap=bytes, unwrap=bytes):
    """A binary request gets what gRPC gives, twice on one connection."""

    def relation(c):
        body, headers = rest_request(inputs, binary=True)
        replies = [c.post(model, wrap(body), headers | (extra or {})) for _ in range(2)]
        return all(rest_outputs(unwrap(data), head) == c.infer(model, inputs) for data, head in replies)

    return relation


broken_by("compressed-header-length", "deflate-is-gzip")(
    same_over_http("classifier", features(), {"Accept-Encoding": "deflate"}, unwrap=zlib.decompress)
)
broken_by("gzip-despite-q0")(same_over_http("classifier", features(), {"Accept-Encoding": "gzip;q=0"}))
broken_by("inflates-one-block")(same_over_http("embedder", words(1, 500), {"Content-Encoding": "gzip"}, gzip.compress))
broken_by("last-chunk-unread")(same_over_http("classifier", features(), wrap=lambda body: iter([body[:9], body[9:]])))
broken_by("body-past-64k", "reply-past-64k")(same_over_http("embedder", words(1, 20000)))


def valid_after(model, body, headers=None):
    return lambda c: refuses(c.post, model, body, headers) and c.infer("classifier", features(), "json")


broken_by("bad-gzip-kills")(valid_after("classifier", b"not gzip", {"Content-Encoding": "gzip"}))
broken_by("404-leaves-body")(valid_after("unknown", b'{"inputs": []}'))
broken_by("bad-json-lingers")(valid_after("classifier", b'{"inputs": ['))


@broken_by("header-case")
def lower_case(c):
    body, headers = rest_request(features(), binary=True)
    return c.post("classifier", body, {LENGTH.lower(): headers[LENGTH]})


def forms_agree(model, inputs, **options):
    def relation(c):
        first = c.infer(model, inputs, "json", **options)
        return all(c.infer(model, inputs, form, **options) == first for form in reversed(FORMS))

    return relation


broken_by("length-header-lingers", "float-parameter")(forms_agree("classifier", features(), temperature=0.5))
broken_by("nul-ends-string")(forms_agree("text", text("a\0b")))
broken_by("empty-string-is-none")(forms_agree("text", text("")))
broken_by("long-string-cut")(forms_agree("text", text("a" * 2000)))
broken_by("json-as-latin1", "prefix-counts-characters")(forms_agree("text", text("café", "naïve")))
broken_by("uint64-signed")(forms_agree("text", text(*"abcdefgh")))
broken_by("no-rows-kills")(forms_agree("text", text()))
broken_by("no-rows-gives-one")(forms_agree("classifier", features(0)))
broken_by("int64-through-double", "three-decimals")(forms_agree("embedder", words(first=2**53)))
broken_by("bare-nan")(
    lambda c: b"NaN" not in c.post("classifier", *rest_request({"features": np.full((1, 6), 1e30, "f4")}))[0]
)


@broken_by("grpc-datatype", "grpc-batch-axis", "grpc-one-version")
def metadata_agrees(c):
    pairs = [(c.get(f"/models/{name}"), c.call("ModelMetadata", name=name)) for name in SAMPLES]
    return all(
        rest["versions"] == list(other.versions)
        and rest["inputs"] == [{"name": t.name, "datatype": t.datatype, "shape": list(t.shape)} for t in other.inputs]
        for rest, other in pairs
    )


broken_by("grpc-extensions")(lambda c: c.get("")["extensions"] == list(c.call("ServerMetadata").extensions))
broken_by("grpc-runs-latest", "rest-answers-as-latest")(forms_agree("classifier", features(), version="1"))
broken_by("listed-version-missing")(
    lambda c: all(c.infer("classifier", features(), version=v) for v in c.get("/models/classifier")["versions"])
)
broken_by("ready-names-first-model")(lambda c: c.get("/models/text/ready")["name"] == "text")
broken_by("config-dims")(lambda c: c.get("/models/classifier/config")["input"][0]["dims"] == [6])
broken_by("index-hides-model")(lambda c: "text" in [e["name"] for e in c.get("/repository/index", b'{"ready":true}')])


def refuses_shape(rows):
    message = grpc_request("classifier", features(2))
    message.inputs[0].shape[0] = rows
    return lambda c: refuses(c.call, "ModelInfer", message)


broken_by("surplus-ignored")(refuses_shape(1))
broken_by("short-raw-padded")(refuses_shape(3))
broken_by("default-drops-output")(lambda c: len(c.infer("text", text("a"))) == len(c.get("/models/text")["outputs"]))
broken_by("properties-not-utf8")(lambda c: b"search" in c.call("ModelMetadata", name="classifier").SerializeToString())
broken_by("naming-cancels-binary")(
    lambda c: LENGTH in c.post("classifier", *rest_request(features(), True, ["label"]))[1]
)
broken_by("raw-in-model-order")(forms_agree("text", text("a"), outputs=["digest", "length"]))
broken_by("raw-inputs-by-position")(forms_agree("embedder", dict(reversed(words().items()))))


@broken_by("uint64-parameter")
def takes_uint64(c):
    message = grpc_request("classifier", features())
    message.parameters["seed"].uint64_param = 7
    return c.call("ModelInfer", message)


@broken_by("nested-by-column")
def takes_nested(c):
    tensor = {"name": "features", "datatype": "FP32", "shape": [2, 6], "data": features()["features"].tolist()}
    return rest_outputs(*c.post("classifier", json.dumps({"inputs": [tensor]}))) == c.infer("classifier", features())


@contextlib.contextmanager
def client_of(*switches):
    with running(switches) as addresses, contextlib.closing(Client(*addresses)) as client:
        yield client


def holds(relation, client):
    try:
        return bool(relation(client))
    except (Refused, ValueError, OSError, http.client.HTTPException, struct.error, zlib.error):
        return False


class PlantedTest(unittest.TestCase):
    def test_each_fault_has_a_relation(self):
        self.assertEqual(set(RELATIONS), set(FAULTS))

    def test_the_clean_server_keeps_each_relation(self):
        for relation, fault in {relation: fault for fault, relation in RELATIONS.items()}.items():
            with self.subTest(fault), client_of() as client:
                self.assertTrue(relation(client))

    def test_each_fault_breaks_its_relation(self):
        for fault, relation in RELATIONS.items():
            if not fault.endswith("-kills"):
                with self.subTest(fault), client_of(fault) as client:
                    self.assertFalse(holds(relation, client))

    def test_fatal_faults_end_the_process(self):
        for fault in (name for name in FAULTS if name.endswith("-kills")):
            with (
                self.subTest(fault),
                serving(sys.executable, "-m", "conformance.servers.planted.server", "--fault", fault) as server,
                contextlib.closing(Client(server.rest, server.grpc)) as client,
            ):
                self.assertFalse(holds(RELATIONS[fault], client))
                self.assertEqual(server.process.wait(10), 70)

    def test_the_forms_agree_and_the_versions_differ(self):
        with client_of() as client:
            for model, inputs in SAMPLES.items():
                self.assertTrue(forms_agree(model, inputs)(client), model)
            self.assertEqual(client.infer("text", text("one two"), outputs=["title"]), {"title": [[b"Two One."]]})
            self.assertNotEqual(*(client.infer("classifier", features(), version=version) for version in "12"))

    def test_tritonclient_is_served(self):
        with running([]) as addresses, contextlib.closing(Client(*addresses)) as client:
            expected = client.infer("classifier", features())["scores"]
            for library, address in zip((tritonclient.http, tritonclient.grpc), addresses, strict=True):
                with library.InferenceServerClient(address) as theirs:
                    given = library.InferInput("features", [2, 6], "FP32").set_data_from_numpy(features()["features"])
                    self.assertEqual(theirs.infer("classifier", [given]).as_numpy("scores").tolist(), expected)
                    self.assertTrue(theirs.get_model_repository_index())
                    for model in (*SAMPLES, "accumulator", "tokens"):
                        self.assertTrue(theirs.is_model_ready(model) and theirs.get_model_config(model))

    def test_each_oddity_still_serves(self):
        for name, oddity in ODDITIES.items():
            with self.subTest(name), client_of(name) as client:
                for model in oddity.models:
                    if name != "no-configuration":
                        self.assertEqual(client.call("ModelConfig", name=model).config.name, model)
                    if model == "tokens":
                        self.assertTrue(is_final(client.stream([prompt("a")])[-1]))
                    elif model == "accumulator":
                        self.assertTrue(sequence(client, 1))
                    else:
                        declared = {each["name"] for each in client.get(f"/models/{model}")["outputs"]}
                        for form in ("json", "typed", "raw"):
                            self.assertEqual(set(client.infer(model, SAMPLES[model], form)), declared)
