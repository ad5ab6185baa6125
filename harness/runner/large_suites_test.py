"""That what makes a large suite quick and small changes no verdict: --jobs, the index of stubs, and outlines."""

import json
import threading

from ci.processes import DEADLINE_SECONDS
from harness.base_test import JSON_ONLY, VerdictCase, X, case, is_inference
from mocks.base_test import tensor


class Jobs(VerdictCase):
    def test_independent_cases_run_at_once_and_are_reported_in_order(self):
        last_has_come = threading.Event()

        def hold_the_first(call):
            if b'"id":"3"' in call.body:
                last_has_come.set()
            if b'"id":"0"' in call.body:
                last_has_come.wait(DEADLINE_SECONDS)

        cases = [case(f"c{n}", id=str(n), expect={"id": "wrong" if n == 2 else str(n)}) for n in range(4)]
        statuses = self.ends(
            1, "run", self.fixture(*cases), "--rest", self.gateway(hold_the_first), *JSON_ONLY, "-j", "2"
        )
        self.assertEqual(statuses, ["passed", "passed", "failed", "passed"])
        self.assertEqual([each["id"].split("/")[2] for each in self.report["cases"]], ["c0", "c1", "c2", "c3"])

    def test_a_case_with_a_sequence_runs_alone(self):
        events = []

        def note(call):
            name = json.loads(call.body)["id"] if is_inference(call) else None
            events.append(name)
            answer = call.forward(self.mock.rest)
            events.append(name)
            return answer

        whole = {"sequence_id": 1, "sequence_start": True, "sequence_end": True}
        cases = [case(f"c{n}", id=f"c{n}", **({"parameters": whole} if n == 8 else {})) for n in range(17)]
        self.ends(0, "run", self.fixture(*cases), "--rest", self.gateway(note), *JSON_ONLY, "--jobs", "8")
        self.assertEqual([name for name in events if name][16:18], ["c8", "c8"])

    def test_the_embedded_mock_takes_no_jobs(self):
        self.ends(2, "run", self.fixture(case()), "--jobs", "2", says="--jobs needs --rest or --grpc")


class Stubs(VerdictCase):
    def test_the_first_stub_that_matches_answers_whatever_it_matches_by(self):
        matches = [
            {"id": "a", "parameters": {"p": 1}},
            {"parameters": {"p": 1}},
            {"inputs": [X]},
            {"id": "a"},
            {},
            {"id": "b"},
        ]
        answers = [{"outputs": [tensor([n], "y")]} for n in range(len(matches))]
        stubs = [
            {"model": "m", "match": match, "respond": answer} for match, answer in zip(matches, answers, strict=True)
        ]
        other = [tensor([9])]
        requests = [
            ({"id": "a", "parameters": {"p": 1}}, 0),
            ({"id": "b", "parameters": {"p": 1}}, 1),
            ({"id": "a", "parameters": {"p": 2}}, 2),
            ({"id": "a", "inputs": other}, 3),
            ({"id": "b", "inputs": other}, 4),
        ]
        cases = [case(f"c{n}", "m", expect=answers[n], **request) for request, n in requests]
        self.assertEqual(self.ends(0, "run", self.fixture(*cases, stubs=stubs), "--wire", "direct"), ["passed"] * 5)


class Outlines(VerdictCase):
    def test_each_large_case_gets_its_own_tensors(self):
        def image(seed):
            return {"name": "x", "datatype": "UINT8", "shape": [200, 200], "generate": {"seed": seed}}

        cases = [case(f"c{n}", inputs=[image(n)], expect={"outputs": [image(min(n, 1))]}) for n in range(3)]
        for target in ((), self.mock.flags):
            statuses = self.ends(1, "run", self.fixture(*cases), *target, "--wire", "rest-binary,grpc-raw")
            self.assertEqual(statuses, ["passed"] * 4 + ["failed"] * 2)

    def test_a_file_that_changes_during_the_run_ends_it(self):
        data = self.write("data.bin", bytes(40_000))
        large = {"name": "x", "datatype": "UINT8", "shape": [40_000], "hex": {"file": "data.bin"}}
        address = self.gateway(lambda call: is_inference(call) and data.unlink(missing_ok=True))
        fixture = self.fixture(case("a", inputs=[large]), case("b", inputs=[large]))
        self.ends(3, "run", fixture, "--rest", address, *JSON_ONLY, says="a file has changed during the run")
