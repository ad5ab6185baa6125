"""The probes of relations: that a finding points at its cause, and that they are good guests on a server."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

from ci.fake_servers import Answer, Call, http_server, listening
from ci.processes import conform_with_report, mock
from harness.base_test import JSON_ONLY, VerdictCase, is_inference, refusal
from mocks.base_test import tensor


def broken_rules(report):
    return {finding["rule"] for case in report["cases"] for finding in case["findings"]}


def sent_in(call):
    """The JSON of a request, or an empty object for one that is invalid on purpose."""
    try:
        request = json.loads(call.body)
    except ValueError:
        return {}
    return request if isinstance(request, dict) else {}


class RelationsTest(VerdictCase):
    def conform(self, status, address, model, *flags, says=""):
        return self.ends(status, "conform", "--rest", address, *JSON_ONLY, "--model", model, *flags, says=says)

    def test_one_fault_breaks_one_rule(self):
        models = {
            "infer.no-history": "add_sub",
            "batch.rows": "row_softmax",
            "batch.own-outputs": "row_softmax",
            "http.keep-alive": "add_sub",
            "sequence.own-state": "accumulate",
            "sequence.slots-return": "accumulate",
            "stream.half-close": "unstack",
            "stream.own-responses": "unstack",
        }

        def rules_broken_by(fault):
            flags = ("--fault", fault, "--model", models[fault], "--wire", "rest-json,grpc-raw")
            return broken_rules(conform_with_report(*flags)[1])

        with ThreadPoolExecutor(3) as pool:
            self.assertEqual(list(pool.map(rules_broken_by, models)), [{fault} for fault in models])

    def test_sequences_have_random_ids_and_at_most_two_are_open(self):
        runs = []

        def watch(call):
            answer = call.forward(self.mock.rest)
            parameters = sent_in(call).get("parameters", {})
            if is_inference(call) and answer.status == 200 and "sequence_id" in parameters:
                ids, now_open, counts = runs[-1]
                ids.add(parameters["sequence_id"])
                now_open.add(parameters["sequence_id"])
                counts.append(len(now_open))
                if parameters["sequence_end"]:
                    now_open.discard(parameters["sequence_id"])
            return answer

        address = self.gateway(watch)
        for _ in range(2):
            runs.append((set(), set(), []))
            self.conform(0, address, "accumulate", "--strict")
            self.assertEqual((runs[-1][1], max(runs[-1][2])), (set(), 2))
        self.assertFalse(runs[0][0] & runs[1][0])

    def test_state_is_probed_where_no_configuration_shows_it(self):
        with mock("--fault", "sequence.own-state") as server:
            address = self.gateway(lambda call: call.path.endswith("/config") and refusal(404), server)
            self.conform(1, address, "accumulate", "--filter", "conform/sequence.*", says="FAIL sequence.own-state")

    def test_a_server_with_one_slot_is_not_blamed(self):
        models = self.write("one.yaml", json.dumps({"models": [{"name": "one", "backend": "accumulate"}]}))
        with mock("--models", models) as server:
            self.conform(0, server.rest, "one", "--strict", "--filter", "conform/sequence.*", says="no slot free")

    def test_the_request_before_is_not_taken_for_noise(self):
        memory = [0]

        def remember(call, reply):
            data = reply["outputs"][0]["data"]
            memory.append(data[0])
            data[0] = memory[-2]

        self.conform(1, self.editing(remember), "add_sub", "--filter", "conform/infer.no-history/other-values*")

    def test_a_running_total_is_told_from_a_counter(self):
        for step, status in [(sum, 1), (lambda data: 1, 0)]:
            totals = [0]

            def add_up(call, reply, step=step, totals=totals):
                data = reply["outputs"][0]["data"]
                totals[0] += step(data)
                data[0] = totals[0]

            self.conform(status, self.editing(add_up), "add_sub", "--filter", "conform/infer.no-history/running*")

    def test_a_cache_that_reads_only_the_first_input_is_found(self):
        cache = {}

        def answer_from_the_cache(call, reply):
            request = sent_in(call)
            key = json.dumps([request["inputs"][0], request.get("outputs")])
            reply["outputs"] = cache.setdefault(key, reply["outputs"])

        address = self.editing(answer_from_the_cache)
        self.conform(1, address, "add_sub", "--filter", "conform/infer.no-history/near-twins*", says="only at its end")

    def test_a_server_that_dies_is_a_failure_of_the_request_that_killed_it(self):
        with mock() as server:

            def kill(call):
                if b"FP33" not in call.body:
                    return call.forward(server.rest)
                server.process.kill()
                server.process.wait()
                call.close_connection = True
                return None

            filters = ("--filter", "conform/infer.rejects-invalid/*")
            self.conform(1, self.enterContext(http_server(kill)), "add_sub", *filters, says="FAIL server.survives")
        self.assertEqual(broken_rules(self.report), {"server.survives"})
        self.assertIn('"datatype":"FP33"', self.said)

    def test_integers_that_may_be_indices_on_a_gpu_stay_small(self):
        for kind, expects_large in [("KIND_CPU", True), ("KIND_GPU", False)]:
            values = set()

            def watch(call, kind=kind, values=values):
                answer = call.forward(self.mock.rest)
                if call.path.endswith("/config") and answer.status == 200:
                    answer.body = json.loads(answer.body) | {"instance_group": [{"kind": kind}]}
                for given in sent_in(call).get("inputs", []):
                    if given["datatype"] == "INT32":
                        values.update(value for value in given["data"] if isinstance(value, int))
                return answer

            self.conform(0, self.gateway(watch), "add_sub")
            self.assertEqual(not values <= set(range(10)), expects_large, values)

    def test_other_batch_sizes_keep_to_values_that_the_model_takes(self):
        def takes_only_ones(call):
            if any(given.get("data") != [1] * len(given.get("data", ())) for given in sent_in(call).get("inputs", [])):
                return refusal(400)
            return call.forward(self.mock.rest)

        address = self.gateway(takes_only_ones)
        self.conform(0, address, "add_sub", "--filter=*/three-rows*", says="1 passed, 0 failed, 0 skipped")

    def test_a_sample_with_indices_or_settings_keeps_its_values(self):
        inputs = [tensor([1, 1, 1], "token_type_ids", shape=[1, 3]), tensor([4], "steps", shape=[1])]
        sample = self.write("sample.json", json.dumps({"inputs": inputs}))
        seen = {"token_type_ids": set(), "steps": set()}

        def watch(call):
            for each in sent_in(call).get("inputs", []):
                if each["datatype"] == "INT32" and each["name"] in seen:
                    seen[each["name"]].update(value for value in each["data"] if isinstance(value, int))
            return call.path.endswith("/config") and refusal(404)

        filters = [f"--filter=conform/{rules}" for rules in ("infer.no-history/*", "batch.*", "server.survives/*")]
        self.conform(0, self.gateway(watch), "identity", "--sample", sample, *filters)
        self.assertEqual(seen["token_type_ids"], {1})
        self.assertLessEqual(seen["steps"], set(range(10)))

    def test_nothing_passes_on_outputs_that_are_all_noise(self):
        noise = random.Random(1)

        def scramble(call, reply):
            for output in reply["outputs"]:
                output["data"] = [noise.randrange(1 << 30) for _ in output["data"]]

        filters = [f"--filter=conform/{probes}" for probes in ("*/ever-larger*", "*/running-total*", "batch.*")]
        statuses = self.conform(2, self.editing(scramble), "add_sub", *filters, says="not deterministic")
        self.assertEqual(set(statuses), {"skipped"})

    def test_a_server_that_knows_no_chunks_is_not_failed(self):
        def unaware(hangs):
            class Handler(Call):
                def do_GET(call):
                    call.body = call.rfile.read(int(call.headers.get("Content-Length", 0)))
                    if "Transfer-Encoding" not in call.headers:
                        return call.send(call.forward(self.mock.rest))
                    return call.stay_silent() if hangs else call.send(refusal(400, "the body is empty"))

                do_POST = do_GET

            return self.enterContext(listening(Handler))

        filters = ("--filter", "conform/http.chunked/*", "--filter", "conform/http.header-case/*")
        self.assertEqual(self.conform(0, unaware(False), "add_sub", *filters), ["skipped", "passed", "passed"])
        self.assertEqual(self.conform(0, unaware(True), "add_sub", *filters), ["warned", "passed", "passed"])

    def test_an_output_that_cannot_be_had_is_only_the_metadatas_fault(self):
        def list_a_phantom(call):
            if call.path != "/v2/models/add_sub":
                return None
            metadata = json.loads(call.forward(self.mock.rest).body)
            metadata["outputs"].append({"name": "phantom", "datatype": "FP32", "shape": [1]})
            return Answer(200, metadata)

        self.conform(0, self.gateway(list_a_phantom), "add_sub", "--filter", "conform/infer.*", says="'phantom'")
        self.assertEqual(broken_rules(self.report), {"infer.matches-metadata"})
