"""`rows_per_request`. The table has ten rows, and its column `wrong` is `a` but for rows 5, 6 and 9."""

import json
import os
import pty
import subprocess

from ci.processes import OIPCHECK
from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference, refusal

TABLE = "A title\na,wrong\n" + "".join(f"{row},{row + (row in (5, 6, 9))}\n" for row in range(10))


def column(name, **keys):
    return {"name": "x", "file": "t.csv", "columns": [name], **keys}


class DataSets(VerdictCase):
    def data_set(self, expect, rows=4, **request):
        self.write("t.csv", TABLE)
        return self.fixture(
            {**case(inputs=[column("a", datatype="FP32")], expect=expect, **request), "rows_per_request": rows}
        )

    def test_the_rows_are_sent_in_turn(self):
        sent = []
        server = self.editing(lambda call, reply: sent.append(json.loads(call.body)["inputs"][0]["data"]))
        self.ends(0, "run", self.data_set({"outputs": [column("a")]}), "--rest", server, *JSON_ONLY)
        self.assertEqual(sent, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]])

    def test_a_failure_names_rows_and_lines(self):
        says = "in 3 of the 10 rows of t.csv, counted from 0: rows 5 to 6 (lines 8 to 9), row 9 (line 12)"
        self.ends(1, "run", self.data_set({"outputs": [column("wrong")]}), "--save-failures", "out", says=says)
        self.assertEqual(
            [each["findings"][0]["errors"]["failing_rows"] for each in self.report["cases"]], [[5, 6, 9]] * 5
        )
        self.ends(1, "run", "out", says="rows 5 to 6, row 9")
        self.ends(1, "run", self.data_set({"outputs": [{"name": "x", "range": [0, 8]}]}), says="row 9 (line 12)")

    def test_a_share_counts_over_all_rows(self):
        for status, share in [(0, 0.7), (1, 0.71)]:
            self.ends(status, "run", self.data_set({"outputs": [column("wrong")], "tolerance": {"share": share}}))

    def test_a_request_that_fails_is_named_by_its_rows(self):
        path = self.data_set({"outputs": [column("a", datatype="FP32", shape=[-1, 1])]})
        failing = self.gateway(
            lambda call: is_inference(call) and b"[4" in call.body.split(b"data")[-1] and refusal(500)
        )
        self.ends(
            1, "run", path, "--rest", failing, *JSON_ONLY, says="rows 4 to 7 (lines 7 to 10) of t.csv: expected success"
        )
        short = self.editing(lambda call, reply: reply["outputs"][0].update(shape=[1, 1], data=[0]))
        self.ends(
            1,
            "run",
            path,
            "--rest",
            short,
            *JSON_ONLY,
            says="rows 0 to 3 (lines 3 to 6) of t.csv: x  expected FP32 [4,1]",
        )

    def test_a_rule_that_every_reply_breaks_is_reported_once(self):
        self.ends(1, "run", self.data_set({}, id="x"), *JSON_ONLY, "--fault", "infer.id-echo")
        self.assertEqual([finding["rule"] for finding in self.report["cases"][0]["findings"]], ["infer.id-echo"])

    def test_replies_may_differ_in_width(self):
        def widen(call, reply):
            rows = reply["outputs"][0]["shape"][0]
            reply["outputs"][0].update(shape=[rows, rows], data=[1] * rows * rows)

        flags = ("--rest", self.editing(widen), *JSON_ONLY)
        self.ends(0, "run", self.data_set({"outputs": [{"name": "x", "shape": [-1, -1], "finite": True}]}), *flags)
        self.ends(0, "run", self.data_set({"snapshot": True}), *flags, "--update", says="FP32 [36]")

    def test_padded_rows_keep_their_last_axis(self):
        def pad(call, reply):
            rows = reply["outputs"][0]["shape"][0]
            reply["outputs"][0].update(shape=[rows, rows, 2], data=[1] * rows * rows * 2)

        path = self.data_set({"snapshot": True, "outputs": [{"name": "x", "shape": [-1, -1, 2]}]})
        self.ends(0, "run", path, "--rest", self.editing(pad), *JSON_ONLY, "--update", says="FP32 [36,2]")

    def test_one_wrong_score_is_not_lost_in_the_cosine_of_all(self):
        flat = self.editing(lambda call, reply: reply["outputs"][0]["shape"].pop())
        path = self.data_set({"outputs": [column("wrong", shape=[-1])], "tolerance": {"cosine": 0.99}})
        self.ends(1, "run", path, "--rest", flat, *JSON_ONLY, says="3 of 10 elements differ")

    def test_no_row_may_be_dropped(self):
        short = self.editing(lambda call, reply: reply["outputs"][0].update(shape=[1, 1], data=[0]))
        for expect in [{"outputs": [{"name": "x", "finite": True}]}, {"snapshot": True}]:
            flags = ("--rest", short, *JSON_ONLY, "--update")
            self.ends(1, "run", self.data_set(expect), *flags, says="[1,1], but the request had 4 rows")

    def test_a_late_reply_hides_no_wrong_row(self):
        path = self.data_set({"outputs": [column("wrong")], "within": "1us"})
        self.ends(1, "run", path, *self.mock.flags, *JSON_ONLY, says="row 9 (line 12)")
        self.assertEqual(self.said.count("expected a reply within"), 1)

    def test_snapshots_and_oracles_get_the_same_few_rows(self):
        self.write("t.csv", TABLE)
        source = {**column("a", datatype="FP32"), "name": "INPUT0"}
        # The model takes at most 8 rows.
        for expect in [{"oracle": "fp32_identity"}, {"snapshot": True}]:
            path = self.fixture({**case(model="fp32_identity", inputs=[source], expect=expect), "rows_per_request": 8})
            self.ends(0, "run", path, "--update")
        self.assertIn("'OUTPUT0' FP32 [10,1]", self.said)

    def test_what_cannot_be_cut(self):
        for expect, says in [
            ({"outputs": [{"name": "x", "shape": [4, 1]}]}, "the inputs have 10 rows"),
            ({"outputs": [{"name": "x", "data": [1, 2, 3]}]}, "the inputs have 10 rows"),
            ({"error": True}, "each request must succeed"),
        ]:
            self.assertIn(says, self.refusal("lint", self.data_set(expect)))
        steps = [{"infer": case()["infer"]}] * 2
        self.assertIn(
            "one 'infer'", self.refusal("lint", self.fixture({"name": "a", "steps": steps, "rows_per_request": 1}))
        )

    def test_a_terminal_shows_the_progress(self):
        reading, writing = pty.openpty()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        command = [OIPCHECK, "run", self.data_set({}), "--wire", "direct"]
        subprocess.run(command, stdout=writing, env={**os.environ, "TERM": "xterm"}, check=True)
        self.assertIn(b"[0/1] 4 of 10 rows", os.read(reading, 4096))
