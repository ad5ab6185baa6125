"""`diff` between two servers that have other names, widths and shapes for the same things."""

import itertools
import json

from ci.processes import mock
from harness.base_test import JSON_ONLY, VerdictCase, case
from mocks.base_test import tensor

MAPS = ("--model-map", "old=new", "--input-map", "x=in", "--output-map", "predict=label")


def stub(model, name, *outputs):
    return {"model": model, "match": {"inputs": [{"name": name}]}, "respond": {"outputs": outputs}}


class Migration(VerdictCase):
    def serving(self, **top):
        name = f"server{len(list(self.folder.iterdir()))}.yaml"
        return self.enterContext(mock("--models", self.write(name, json.dumps(top))))

    def diff(self, status, old_outputs, new_outputs, *flags, says="", **request):
        old = self.serving(stubs=[stub("old", "x", *old_outputs)])
        self.new = self.serving(stubs=[stub("new", "in", *new_outputs)])
        against = ("--against-rest", old.rest, "--against-grpc", old.grpc)
        path = self.fixture(case(model="old", **request))
        return self.ends(status, "diff", path, *self.new.flags, *against, *flags, says=says)

    def test_names(self):
        old, new = [tensor([1], "predict")], [tensor([1], "label")]
        self.assertEqual(self.diff(0, old, new, *MAPS, "--wait-ready", outputs=["predict"]), ["passed"] * 4)
        self.diff(1, old, new, *MAPS[:4], says="'predict' is missing")
        self.diff(1, old, [tensor([2], "label")], *MAPS, "--save-failures", "out", says="--output-map predict=label")
        self.ends(1, "run", "out", *self.new.flags, says="label  INT32 [1]: 1 of 1")

    def test_widths_and_columns_need_a_tolerance(self):
        old = [tensor([0.1, 0.2], "p", "FP64"), tensor([1, 2], "predict", shape=[2, 1])]
        new = [tensor([0.1, 0.2], "p", "FP32", [2, 1]), tensor([1, 2], "label")]
        self.diff(1, old, new, *MAPS, says="expected FP64 [2]  got FP32 [2,1]")
        self.diff(0, old, new, *MAPS, "--abs", "1e-8")
        self.diff(0, old, new, *MAPS, "--ulp", "0")
        self.diff(1, old, new, *MAPS, "--abs", "1e-9", "--save-failures", "out", says="2 of 2 elements differ")
        self.ends(1, "run", "out", *self.new.flags, says="2 of 2 elements differ")
        self.diff(1, old, [new[0], tensor([1, 3], "label")], *MAPS, "--abs", "5")
        self.diff(1, old, [new[0], tensor([1, 2], "label", "INT64")], *MAPS, "--abs", "5")

    def test_the_flags_of_a_tolerance(self):
        old, new = ([tensor(values, "p", "FP32", [2, 2])] for values in ([3, 4, 1, 2], [4, 3, 2, 4]))
        for status, flags in [(0, "--cosine .95"), (1, "--cosine .97"), (1, "--top-k 1"), (0, "--top-k 1 --share .5")]:
            self.diff(status, old, new, *MAPS, *flags.split())
        self.assertIn("at most 1", self.refusal("diff", "--share", "nan"))

    def test_ignored_outputs(self):
        same, only_old, only_new = tensor([1], "same"), tensor([1], "took"), tensor([1], "debug")
        ignoring = ("--ignore-output", "took", "--ignore-output", "debug")
        self.diff(0, [same, only_old], [same, only_new], *MAPS, *ignoring)
        self.diff(1, [same, only_old], [same, only_new], *MAPS, *ignoring[:2], says="'debug'")
        self.diff(2, [only_old], [only_new], *MAPS, *ignoring, says="every output is ignored")

    def test_a_mistyped_model_is_refused(self):
        same = [tensor([1], "p")]
        self.diff(2, same, same, "--model-map", "odl=nwe", says="no request goes to either")

    def test_the_limits_of_a_fixture_hold(self):
        old = [tensor([1], "predict", "FP32"), tensor([1], "took")]
        new = [tensor([1.5], "label", "FP32"), tensor([2], "took")]
        near = {"snapshot": True, "tolerance": {"abs": 1}, "ignore_outputs": ["took"]}
        self.diff(0, old, new, *MAPS, expect=near)
        self.diff(1, old, new, *MAPS, "--abs", "0.1", expect=near, says="unlike the reference")
        self.diff(1, old, new, *MAPS, expect={**near, "within": "1us"}, says="within 0.001 ms")
        limited = {**near, "outputs": [{"name": "predict", "range": [0, 1]}]}
        self.diff(1, old, new, *MAPS, expect=limited, says="not a value from 0 to 1")

    def test_a_reference_that_jitters_is_still_compared(self):
        turns = itertools.count()
        jittering = self.editing(lambda call, reply: reply["outputs"][0].update(data=[1 + next(turns) % 2 * 1e-5]))
        for status, value in [(0, 1.0001), (1, 2)]:
            path = self.fixture(case(inputs=[tensor([value], datatype="FP32")]))
            statuses = self.ends(
                status, "diff", path, "--rest", self.mock.rest, "--against-rest", jittering, *JSON_ONLY
            )
            self.assertNotIn("skipped", statuses)

    def test_generated_requests(self):
        def model(name, backend, given, returned):
            tensors = {
                role: [{"name": each, "data_type": "TYPE_INT32", "dims": [2]} for each in names]
                for role, names in [("input", given), ("output", returned)]
            }
            return self.serving(models=[{"name": name, "backend": backend, "max_batch_size": 4, **tensors}])

        old = model("old", "add_sub", ["x", "y"], ["predict", "other"])
        for status, backend in [(0, "add_sub"), (1, "identity")]:
            new = model("new", backend, ["in", "y"], ["label", "other"])
            for choice in [("--model", "old"), ("--all-models",)]:
                flags = ("--rest", new.rest, "--against-rest", old.rest, "--requests", "60", "--seed", "1")
                self.assertIn("failed" if status else "passed", self.ends(status, "diff", *flags, *MAPS, *choice))

    def test_a_map_must_lead_back(self):
        self.assertIn("two names to 'c'", self.refusal("diff", "--output-map", "a=c", "--output-map", "b=c"))
        self.assertIn("takes OLD=NEW", self.refusal("diff", "--input-map", "a"))
