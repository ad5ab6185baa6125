"""--write-known-failures: the same run passes under the file, and a new fault does not."""

import uuid

from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference, refusal
from mocks.base_test import tensor

WRITE, KNOWN = ("--write-known-failures", "known.yaml"), ("--known-failures", "known.yaml")


class Baseline(VerdictCase):
    def test_of_conform(self):
        old = ("conform", "--model", "add_sub", "--filter", "*/infer.id-echo/*", "--fault", "infer.id-echo:cut-at-nul")
        self.ends(1, *old, *WRITE, says="known.yaml now has")
        self.ends(0, *old, *KNOWN)
        self.ends(1, *old[:-1], "infer.id-echo", *KNOWN)

    def test_a_tensor_may_not_get_worse_or_fail_otherwise(self):
        def with_reply(values, datatype="FP32"):
            wanted = {"outputs": [tensor([1, 2, 3], datatype="FP32")]}
            return "run", self.fixture(case("a*", inputs=[tensor(values, datatype=datatype)], expect=wanted))

        self.ends(1, *with_reply([1, 2, 3.5]), *WRITE)
        for status, values in [(0, [1, 2, 3.5]), (0, [1, 2, 3.501]), (1, [1, 2, 4]), (1, [1, 2.1, 3.5]), (1, [1, 2])]:
            self.ends(status, *with_reply(values), *KNOWN)

    def test_a_wrong_label_may_not_move(self):
        def with_reply(values):
            return "run", self.fixture(case(inputs=[tensor(values)], expect={"outputs": [tensor([0, 0])]}))

        self.ends(1, *with_reply([1, 0]), *WRITE)
        self.ends(0, *with_reply([1, 0]), *KNOWN)
        self.ends(1, *with_reply([0, 1]), *KNOWN)

    def test_a_large_count_may_not_grow(self):
        def with_wrong(count):
            sent, wanted = (
                tensor(each, datatype="FP32") for each in ([1] * count + [0] * (30000 - count), [0] * 30000)
            )
            return "run", self.fixture(case(inputs=[sent], expect={"outputs": [wanted]})), "--wire", "direct"

        self.ends(1, *with_wrong(10000), *WRITE)
        self.ends(0, *with_wrong(10000), *KNOWN)
        self.ends(1, *with_wrong(30000), *KNOWN)

    def test_a_known_range_hides_no_values(self):
        def with_reply(values):
            wanted = {"outputs": [{**tensor([1, 9]), "range": [0, 5]}]}
            return "run", self.fixture(case(inputs=[tensor(values)], expect=wanted))

        self.ends(1, *with_reply([1, 9]), *WRITE)
        self.ends(1, *with_reply([2, 9]), *KNOWN)

    def test_a_missing_snapshot_is_never_known(self):
        run = ("run", self.fixture(case(expect={"snapshot": True})))
        self.ends(1, *run, *WRITE)
        self.ends(1, *run, *KNOWN, says="--update")

    def test_what_changes_from_run_to_run_is_left_out(self):
        def failing(status, words):
            return self.gateway(lambda call: is_inference(call) and refusal(status, f"{words} in {uuid.uuid4()}"))

        run = ("run", self.fixture(case()), *JSON_ONLY, "--rest")
        self.ends(1, *run, failing(500, "no memory"), *WRITE)
        self.ends(0, *run, failing(500, "no memory"), *KNOWN)
        self.ends(1, *run, failing(500, "no such kernel"), *KNOWN)
        self.ends(1, *run, failing(400, "no memory"), *KNOWN)

    def test_writing_again_keeps_reasons_and_what_did_not_run(self):
        refused = {"error": True}
        self.fixture(case("a", expect=refused), case("b", expect=refused), case("c", expect=refused))
        self.ends(1, "run", ".", *JSON_ONLY, *WRITE)
        known = self.folder / "known.yaml"
        known.write_text(known.read_text().replace("in the baseline", "see the ticket"))
        self.fixture(case("a", expect=refused), case("b"), case("c", expect=refused), case("d", expect=refused))
        self.ends(1, "run", ".", *JSON_ONLY, *WRITE, *(f"--filter=*/{name}/*" for name in "abd"))
        self.assertIn("/b/rest-json (see the ticket)", self.said)
        self.ends(0, "run", ".", *JSON_ONLY, *KNOWN)
        reasons = [each.get("reason") for each in self.report["cases"]]
        self.assertEqual(reasons, ["see the ticket", None, "see the ticket", "in the baseline"])

    def test_no_other_file_is_replaced(self):
        path = self.fixture(case())
        text = path.read_text()
        self.assertIn("replaces only a known-failures file", self.refusal("run", path, WRITE[0], path))
        self.assertEqual(path.read_text(), text)

    def test_an_incomplete_run_writes_nothing(self):
        self.start()
        self.server.process.kill()
        self.server.process.wait()
        self.ends(3, "run", self.fixture(case()), *self.server.flags, *WRITE)
        self.assertFalse((self.folder / "known.yaml").exists())
