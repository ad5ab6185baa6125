"""Triton and `oipcheck mock --python` serve the repository in pipelines/, and must give the same answers.

Each test also holds that answer to one that was worked out from the models' source.
"""

import json
import queue
import re
import socket
import sys
import time
import unittest
import urllib.request
from pathlib import Path

import numpy as np
import tritonclient.grpc as grpcclient
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from ci.processes import DEADLINE_SECONDS, LOOPBACK, mock
from conformance.servers.real_servers import started
from conformance.servers.triton.server import PACKAGE
from mocks.base_test import Client, tensor

REPOSITORY = Path(__file__).with_name("pipelines")
MODELS = sorted(folder.name for folder in REPOSITORY.iterdir())


def texts(*rows):
    return np.array([[row] for row in rows], object)


def numbers(values):
    return np.array(values, np.int32)


def inputs_of(arrays):
    inputs = [grpcclient.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)) for name, x in arrays.items()]
    return [each.set_data_from_numpy(x) for each, x in zip(inputs, arrays.values(), strict=True)]


def outputs_of(result):
    return {output.name: result.as_numpy(output.name).tolist() for output in result.get_response().outputs}


class Caller:
    def __init__(self, server, metrics_address):
        self.server = server
        self.metrics_address = metrics_address
        self.client = grpcclient.InferenceServerClient(server.grpc, channel_args=[("grpc.enable_http_proxy", 0)])

    def infer(self, model, arrays, **options):
        try:
            return outputs_of(self.client.infer(model, inputs_of(arrays), client_timeout=DEADLINE_SECONDS, **options))
        except InferenceServerException as error:
            return error.status()

    def start_stream(self, model, arrays):
        results = queue.Queue()
        self.client.start_stream(lambda result, error: results.put(error or result))
        self.client.async_stream_infer(model, inputs_of(arrays), enable_empty_final_response=True)
        return results

    def stream(self, model, arrays):
        results = self.start_stream(model, arrays)
        seen = []
        while True:
            result = results.get(timeout=DEADLINE_SECONDS)
            seen += filter(None, [outputs_of(result)])
            if result.get_response().parameters["triton_final_response"].bool_param:
                self.client.stop_stream()
                return seen

    def metric(self, name, model):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = opener.open(f"http://{self.metrics_address}/metrics").read().decode()
        return sum(float(value) for value in re.findall(rf'^{name}{{.*model="{model}".*}} (\S+)$', text, re.MULTILINE))

    def counts(self, model):
        statistics = self.client.get_inference_statistics(model).model_stats[0].inference_stats
        return np.array([statistics.success.count, statistics.fail.count, statistics.cache_hit.count])


def wait_until(condition):
    """For what a server shows only when it is asked."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class Pipelines(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        with socket.create_server((LOOPBACK, 0)) as free:
            metrics_port = free.getsockname()[1]
        flags = [f"--model-repository={REPOSITORY}", *(f"--load-model={model}" for model in MODELS)]
        flags += ["--allow-metrics=true", f"--metrics-address={LOOPBACK}", f"--metrics-port={metrics_port}"]
        flags += [f"--cache-directory={PACKAGE / 'caches'}", "--cache-config=local,size=16777216"]
        triton = cls.enterClassContext(started("triton", flags=flags, models=MODELS))
        ours = cls.enterClassContext(mock("--models", REPOSITORY, "--profile", "triton", "--python", sys.executable))
        cls.callers = {"triton": Caller(triton, f"{LOOPBACK}:{metrics_port}"), "mock": Caller(ours, ours.rest)}
        for caller in cls.callers.values():
            cls.addClassCleanup(caller.client.close)

    def assert_both(self, ask, expected):
        answers = {name: ask(caller) for name, caller in self.callers.items()}
        self.assertEqual(answers, {"triton": expected, "mock": expected})

    def test_configurations_are_completed_alike(self):
        for model in MODELS:
            with self.subTest(model):
                theirs, ours = (caller.client.get_model_config(model, as_json=True) for caller in self.callers.values())
                self.assertEqual(ours, theirs)

    def test_a_python_model_with_parameters_and_an_optional_input(self):
        arrays = {"TEXT": texts("banana", "éo"), "FACTOR": numbers([[1], [10]])}
        self.assert_both(
            lambda caller: caller.infer("measure", arrays, parameters={"more": 1}),
            {"LENGTH": [[7], [40]], "VOWELS": [[3.5, 0.5, 0.5], [0.5, 0.5, 1.5]]},
        )

    def test_errors_and_exceptions_keep_their_status_through_an_ensemble(self):
        """It uses REST, since Triton's gRPC front end can deadlock if an ensemble fails while it is being started."""

        def statuses(caller, model):
            client = Client(caller.server.rest)
            self.addCleanup(client.connection.close)
            return [client.infer(model, tensor([text], "TEXT", "BYTES", [1, 1]))[0] for text in ("", "raise")]

        for model in "measure", "rank":
            self.assert_both(lambda caller, model=model: statuses(caller, model), [400, 500])

    def test_a_large_tensor(self):
        array = np.arange(300_000, dtype=np.int32).reshape(2, -1)
        self.assert_both(lambda caller: caller.infer("double", {"IN": array}) == {"OUT": (array * 2).tolist()}, True)

    def test_outputs_that_differ_from_their_declaration(self):
        self.assert_both(lambda caller: caller.infer("sloppy", {"IN": numbers([1])}), {"OUT": [[1, 1], [1, 1]]})

    def test_an_ensemble_with_parallel_steps_and_an_optional_input(self):
        for more, twice in (({}, 6), ({"FACTOR": numbers([[5]])}, 30)):
            self.assert_both(
                lambda caller, more=more: caller.infer("rank", {"TEXT": texts("bee"), **more}),
                {"TWICE": [[twice]], "VOWELS": [[0.5, 2.5, 0.5]]},
            )

    def test_the_labels_of_an_ensemble(self):
        outputs = [grpcclient.InferRequestedOutput("VOWELS", class_count=2)]
        self.assert_both(
            lambda caller: caller.infer("rank", {"TEXT": texts("ooze")}, outputs=outputs),
            {"VOWELS": [[b"2.500000:2:o", b"1.500000:1:e"]]},
        )

    def test_sequences_through_a_nested_ensemble_stay_with_their_instances(self):
        steps = [(1, "a", True, False), (2, "abc", True, False), (1, "ab", False, True), (2, "a", False, True)]

        def run(caller):
            return [
                caller.infer("tally", {"TEXT": texts(text)}, sequence_id=id, sequence_start=start, sequence_end=end)
                for id, text, start, end in steps
            ]

        self.assert_both(run, [{"SUM": [[total]]} for total in (2, 6, 6, 8)])

    def test_an_ensemble_streams_its_decoupled_step(self):
        self.assert_both(
            lambda caller: caller.stream("spell", {"TEXT": texts("ab")}), [{"NUMBER": [[n]]} for n in range(4)]
        )

    def test_an_iterative_sequence(self):
        self.assert_both(
            lambda caller: caller.stream("countdown", {"N": numbers([3])}), [{"NUMBER": [n]} for n in (3, 2, 1)]
        )

    def test_calls_between_models(self):
        for model, answer in (("double", [[[2]]]), ("ghost", "error")):
            self.assert_both(
                lambda caller, model=model: json.loads(
                    caller.infer("caller", {"MODEL": np.array([model], object)})["LEARNT"][0]
                ),
                {
                    "blocking": answer,
                    "async": [[[[4]]], [[[6]]]],
                    "streamed": [[[[0]]], [[[1]]], []],
                    "ready": [True, False, True],
                },
            )

    def test_a_model_sees_its_cancellation(self):
        def cancel(caller):
            caller.start_stream("count", {"N": numbers([[-1]])}).get(timeout=DEADLINE_SECONDS)
            too_soon = "saw the cancellation" in caller.server.diagnostics()
            caller.client.stop_stream(cancel_requests=True)
            return too_soon, wait_until(lambda: "saw the cancellation" in caller.server.diagnostics())

        self.assert_both(cancel, (False, True))

    def test_statistics_metrics_and_the_cache(self):
        def observe(caller):
            counts = [caller.counts(model) for model in ("rank", "double")]
            metrics = [caller.metric(name, "measure") for name in ("nv_inference_count", "measured_rows")]
            return np.concatenate([*counts, metrics])

        def change(caller):
            before = observe(caller)
            for _ in range(2):
                caller.infer("rank", {"TEXT": texts("x" * 101, "y" * 102)})
            wait_until(lambda: caller.counts("rank")[0] == before[0] + 2)
            return (observe(caller) - before).tolist()

        # Two requests of two rows go through measure twice. The second finds double's answer in the cache.
        self.assert_both(change, [2, 0, 0, 2, 0, 1, 8, 8])
