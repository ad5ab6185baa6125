"""What a case can say of a reply short of its bytes. The model is an echo, so each test chooses the reply."""

from harness.base_test import VerdictCase, case
from mocks.base_test import tensor

NAN, INF = ".nan", ".inf"


def floats(values, shape=None, name="x", datatype="FP32"):
    return tensor(values, name, datatype, shape)


class ExpectationCase(VerdictCase):
    def holds(self, status, reply, says="", **expect):
        inputs = reply if isinstance(reply, list) else [reply]
        text = self.fixture(case(inputs=inputs, expect=expect)).read_text()
        self.write("cases.yaml", text.replace(f'"{NAN}"', NAN).replace(f'"{INF}"', INF).replace(f'"-{INF}"', f"-{INF}"))
        self.ends(status, "run", "cases.yaml", "--wire", "direct", says=says)

    def each(self, reply, table):
        for status, keys, *says in table:
            with self.subTest(keys):
                self.holds(status, reply, *says, outputs=[{"name": "x", **keys}])


class PartOfATensor(ExpectationCase):
    def test_a_small_share_is_suggested_without_rounding_noise(self):
        self.holds(1, floats([0] * 7 + [1] * 993), "share: 0.007\n", outputs=[floats([0] * 1000)])

    def test_datatype_and_shape(self):
        self.each(
            floats([1, 2, 3, 4, 5, 6], [2, 3]),
            [
                (0, {}),
                (0, {"shape": [-1, 3], "datatype": "FP32"}),
                (1, {"shape": [-1, 2]}, "x  expected [-1,2]  got FP32 [2,3]"),
                (1, {"shape": [-1]}),
                (1, {"datatype": "FP64"}, "x  expected FP64  got FP32"),
                (2, {"tolerance": {"abs": 1}}, "'tolerance' needs values"),
            ],
        )

    def test_values_with_no_datatype_or_shape(self):
        self.each(
            floats([0.1, 2, 3, 4, 5, 6], [2, 3]),
            [
                (0, {"data": [0.1, 2, 3, 4, 5, 6]}),
                (1, {"data": [0.1, 2, 3, 4, 5, 7]}, "[1,2]  expected 7"),
                (1, {"data": [0.1, 2, 3, 4, 5]}, "with 5 elements"),
                (0, {"data": [[0.1, 2, 3], [4, 5, 6]]}),
                (1, {"data": [[0.1, 2], [3, 4], [5, 6]]}, "expected [3,2]"),
                (0, {"data": [0.1, 2, 3, 4, 5, 6], "shape": [-1, 3]}),
                (1, {"data": [0.1, 2, 3, 4, 5, 6], "shape": [-1, 2]}),
                (1, {"data": [0.1, 2, 3, 4, 5, 6], "shape": [-1, -1, -1]}),
                (2, {"data": [0.1, 2, 3, 4, 5, 6], "shape": [-1, 4]}, "does not fit"),
                (1, {"data": list("abcdef")}, "does not suit"),
            ],
        )

    def test_finite_and_range(self):
        self.each(floats([0, 0.1]), [(0, {"range": [0, 0.1], "finite": True}), (1, {"range": [0.01, 1]}, "[0]")])
        self.each(floats([1, NAN]), [(1, {"finite": True}, "[1]"), (1, {"range": [f"-{INF}", INF]})])
        self.each(floats([1, INF]), [(1, {"finite": True}), (0, {"range": [0, INF]}), (1, {"range": [0, 1e300]})])
        self.each(
            tensor([2**63 - 1], datatype="INT64"), [(0, {"range": [0, 2**63 - 1]}), (1, {"range": [0, 2**63 - 2]})]
        )
        self.each(floats([1]), [(2, {"range": [2, 1]}, "[low, high]"), (2, {"range": [0]}), (1, {"matches": "1"})])

    def test_text(self):
        self.each(
            tensor(["a cat", "a dog"], datatype="BYTES"),
            [
                (0, {"matches": "cat|dog"}),
                (1, {"matches": "^a cat$"}, "1 of 2 elements is not a match"),
                (1, {"finite": True}, "expected numbers"),
                (2, {"matches": "("}, "no regular expression"),
            ],
        )
        self.each(tensor(["a" * 20000 + "b"], datatype="BYTES"), [(1, {"matches": "^(a+)+$"})])

    def test_other_outputs(self):
        reply, only_x = [floats([1]), floats([2], name="y")], [{"name": "x"}]
        self.holds(1, reply, "'y' (FP32 [1]) was not expected", outputs=only_x)
        self.holds(0, reply, outputs=only_x, other_outputs="ignore")
        self.holds(1, reply, "'z' is missing", outputs=[{"name": "z"}], other_outputs="ignore")
        self.holds(0, reply, outputs=only_x, ignore_outputs=["y"])
        self.holds(1, reply, outputs=only_x, ignore_outputs=["z"])
        self.holds(2, reply, "belongs beside 'outputs'", other_outputs="ignore")


class Tolerances(ExpectationCase):
    def near(self, status, got, wanted, says="", **tolerance):
        shape = [len(got), len(got[0])]
        with self.subTest(got=got, tolerance=tolerance):
            self.holds(status, floats(got, shape), says, outputs=[floats(wanted, shape)], tolerance=tolerance)

    def test_cosine_goes_row_by_row(self):
        # The cosine between (3, 4) and (4, 3) is 24/25.
        wanted = [[300, 400], [3, 4]]
        self.near(0, [[3, 4], [4, 3]], wanted, cosine=0.96)
        self.near(1, [[300, 400], [4, 3]], wanted, "[1,:]  expected a cosine of 0.961 or more  got 0.96", cosine=0.961)
        self.near(1, [[300, 400], [0, 0]], wanted, cosine=0.5)
        self.near(1, [[300, 400], [3, NAN]], wanted, cosine=0.5)
        self.near(0, [[0, 0], [6, 8]], [[0, 0], [3, 4]], cosine=1)
        self.near(1, [[3, 4], [3, 4]], wanted, "elements differ", cosine=0.9, abs=1)

    def test_a_row_of_one_is_compared_by_its_value(self):
        self.near(1, [[5], [2]], [[1], [2]], cosine=0.9)
        self.near(1, [[5], [2]], [[1], [2]], top_k=1)

    def test_top_k_is_the_best_in_their_order(self):
        wanted = [[0.5, 0.3, 0.15, 0.05]]
        self.near(0, [[9, 8, 1, 2]], wanted, top_k=2)
        self.near(1, [[9, 8, 1, 2]], wanted, "expected the best at [0,1,2]  got [0,1,3]", top_k=3)
        self.near(1, [[8, 9, 2, 1]], wanted, top_k=2)
        self.near(1, [[0, 0, 0, 0]], wanted, top_k=1)
        self.near(1, [[9, NAN, 2, 1]], wanted, top_k=1)
        self.near(0, [[4, 5, 1]], [[2, 2, 1]], top_k=9)

    def test_share_counts_elements_or_rows(self):
        wanted = [[1, 2]] * 50
        seven_off = [[1, 3]] * 7 + [[1, 2]] * 43
        self.near(0, seven_off, wanted, share=0.93)
        self.near(1, seven_off, wanted, "whose share allows 6", share=0.931)
        self.near(0, seven_off, wanted, share=0.86, cosine=0.9999)
        self.near(1, seven_off, wanted, "7 of 50 rows differ", share=0.87, cosine=0.9999)
        self.near(2, wanted, wanted, "above 0 and at most 1", share=99)

    def test_beside_outputs_it_is_for_floats_alone(self):
        reply = [floats([1]), tensor([1], "n"), tensor(["1:2"], "s", "BYTES")]
        for status, index, data in [(0, 0, [1.4]), (1, 1, [2]), (1, 2, ["1.4:2"])]:
            outputs = [{**each, "data": data} if i == index else each for i, each in enumerate(reply)]
            self.holds(status, reply, outputs=outputs, tolerance={"abs": 1})
        self.holds(1, reply[0], outputs=[{**floats([1.4]), "tolerance": {"abs": 0.1}}], tolerance={"abs": 1})

    def test_labels_take_a_share(self):
        labels = tensor(list("abcd"), datatype="BYTES")
        for status, share in [(0, 0.75), (1, 0.76)]:
            self.holds(status, labels, outputs=[{**labels, "data": list("abce"), "tolerance": {"share": share}}])
        self.holds(2, labels, "no use for a tolerance", outputs=[{**labels, "tolerance": {"abs": 1}}])

    def test_classes_are_compared_by_class_and_score(self):
        asked = [{"name": "x", "parameters": {"classification": 2}}]
        for status, classes in [(0, ["0.705:1", "0.2:2"]), (1, ["0.72:1", "0.2:2"]), (1, ["0.7:1", "0.2:0"])]:
            expect = {"outputs": [{"name": "x", "data": classes}], "tolerance": {"abs": 0.01}}
            scores = case(inputs=[floats([0.1, 0.7, 0.2])], outputs=asked, expect=expect)
            self.assertEqual(len(set(self.ends(status, "run", self.fixture(scores)))), 1)

    def test_the_worst_come_first(self):
        got = [1.5] * 20 + [9, NAN, 4]
        self.holds(1, floats(got), "and 15 more", outputs=[floats([1] * 23)])
        errors = self.report["cases"][0]["findings"][0]["errors"]
        self.assertEqual([each["index"] for each in errors["worst"][:4]], ["[21]", "[20]", "[22]", "[0]"])
        self.assertEqual((errors["max_error"], errors["mean_error"], errors["incomparable"]), (8, 21 / 22, 1))
        self.assertEqual(errors["would_pass"], {})

    def test_a_saved_failure_keeps_every_key(self):
        loose = {"name": "y", "data": [1, 2.5], "range": [0, 3], "finite": True, "shape": [-1]}
        text = {"name": "s", "matches": "^a"}
        expect = {"outputs": [loose, text], "other_outputs": "ignore", "tolerance": {"abs": 0.1}, "within": "1s"}
        inputs = [floats([1]), floats([1, 2], name="y"), tensor(["a"], "s", "BYTES")]
        self.ends(
            1, "run", self.fixture(case(inputs=inputs, expect=expect)), "--wire", "direct", "--save-failures", "out"
        )
        first = self.report["cases"][0]["findings"]
        self.ends(1, "run", "out")
        self.assertEqual([each["message"] for each in self.report["cases"][0]["findings"]], [first[0]["message"]])
        saved = next((self.folder / "out").glob("*.yaml")).read_text()
        for key in ["range", "finite", "matches", "other_outputs", "abs", "within"]:
            self.assertIn(f"{key}:", saved)

    def test_the_html_report_draws_the_errors(self):
        wanted = floats([1] * 8, [2, 4], "<b>")
        got = {**wanted, "data": [1, 1, 1, 1, 1, 1.05, 1, 3]}
        self.ends(1, "run", self.fixture(case(inputs=[got], expect={"outputs": [wanted]})), "--html", "r.html")
        page = (self.folder / "r.html").read_text()
        for text in [
            "6 elements with no error",
            "1 element with an error from 1e-2 up to 1e-1",
            "row 1, column 3: up to 2",
        ]:
            self.assertIn(f"<title>{text}</title>", page)
        self.assertNotRegex(page, "<script|<b>")


class TimeAndBody(ExpectationCase):
    def test_the_embedded_mock_counts_simulated_time(self):
        stubs = [
            {"model": name, "takes": takes, "respond": {"outputs": [floats([1])]}}
            for name, takes in [("slow", "3600s"), ("quick", "200ms")]
        ]
        for status, within in [(0, "200ms"), (1, "199ms")]:
            pair = [
                {"infer": case(model="slow")["infer"]},
                {"infer": case(model="quick")["infer"], "expect": {"within": within}},
            ]
            self.assertEqual(
                len(set(self.ends(status, "run", self.fixture({"name": "a", "together": pair}, stubs=stubs)))), 1
            )
        self.assertIn("within 199 ms, but it took 200 ms", self.said)

    def test_another_server_is_timed_by_the_clock(self):
        self.start("--fault", "delay=50ms")
        for status, within in [(1, "40ms"), (0, "100s")]:
            step = case(expect={"within": within})
            streamed = {"name": "b", "stream": [{"infer": step["infer"], "expect": step["expect"]}]}
            self.assertEqual(len(set(self.ends(status, "run", self.fixture(step, streamed), *self.server.flags))), 1)

    def test_a_body_in_part(self):
        for status, body in [
            (0, {"contains": '"name":"oipcheck"'}),
            (1, {"contains": "triton"}),
            (0, {"matches": r'"version":"\d+\.'}),
            (1, {"contains": "oipcheck", "matches": "^oipcheck"}),
        ]:
            self.ends(status, "run", self.fixture({"name": "a", "rest": {"path": "/v2"}, "expect": {"body": body}}))
