"""`snapshot: true` and `run --update`."""

import itertools
import struct
import zipfile

from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference, refusal
from mocks.base_test import tensor

SNAPSHOT = {"snapshot": True}


def floats(*values, name="x"):
    return tensor(list(values), name, "FP32")


class Snapshots(VerdictCase):
    def names(self):
        return sorted(file.name for file in self.folder.glob("snapshots/*"))

    def recorded(self, name="cases.a.npz"):
        with zipfile.ZipFile(self.folder / "snapshots" / name) as archive:
            return {entry: archive.read(entry)[128:] for entry in archive.namelist()}

    def test_from_missing_to_recorded_to_changed(self):
        expect = {**SNAPSHOT, "tolerance": {"abs": 0.1}}
        path = self.fixture(case(inputs=[floats(1, 2)], expect=expect))
        text = path.read_text()
        self.ends(1, "run", "cases.yaml", says="record it with --update")
        self.assertEqual(self.names(), [])
        self.ends(0, "run", "cases.yaml", "--update", says="NEW snapshots/cases.a.npz\n  'x' FP32 [2]")
        self.assertEqual((self.recorded(), path.read_text()), ({"x.npy": struct.pack("<2f", 1, 2)}, text))

        self.fixture(case(inputs=[floats(1, 2.05)], expect=expect))
        self.ends(0, "run", "cases.yaml", "--update", says="0 snapshots written")
        self.fixture(case(inputs=[floats(1, 3)], expect=expect))
        self.ends(1, "run", "cases.yaml", "--save-failures", "saved", says="--update writes them")
        self.ends(0, "run", "cases.yaml", "--update", says="UPDATED snapshots/cases.a.npz\n  x  FP32 [2]: 1 of 2")
        self.assertEqual(self.recorded(), {"x.npy": struct.pack("<2f", 1, 3)})
        self.ends(1, "run", "saved", says="expected 2.0 (")

    def test_a_new_output_fails_unless_others_are_ignored(self):
        self.ends(0, "run", self.fixture(case(inputs=[floats(1)], expect=SNAPSHOT)), "--update")
        both = [floats(1), floats(2, name="y")]
        for status, keys in [(1, {}), (0, {"other_outputs": "ignore"}), (0, {"ignore_outputs": ["y"]})]:
            self.ends(status, "run", self.fixture(case(inputs=both, expect=SNAPSHOT | keys)))

    def test_listed_outputs_hold_as_well(self):
        labels = {**SNAPSHOT, "outputs": [{"name": "x", "range": [0, 5], "tolerance": {"share": 0.5}}]}
        self.ends(1, "run", self.fixture(case(inputs=[tensor([1, 9])], expect=labels)), "--update", says="NOT RECORDED")
        self.ends(0, "run", self.fixture(case(inputs=[tensor([1, 2])], expect=labels)), "--update")
        for status, values in [(0, [1, 3]), (1, [0, 3]), (1, [1, 9])]:
            self.ends(status, "run", self.fixture(case(inputs=[tensor(values)], expect=labels)))

    def test_each_request_and_matrix_value_has_its_own_file(self):
        steps = [{"infer": case(inputs=[tensor([n])], id="@")["infer"], "expect": SNAPSHOT} for n in (1, 2)]
        text = self.fixture({"name": "a", "matrix": {"v": ["../x", "y"]}, "steps": steps}).read_text()
        self.ends(0, "run", self.write("cases.yaml", text.replace('"@"', "$v")), "--update")
        self.assertEqual(
            self.names(),
            ["cases.a[%2e%2e%2fx].2.npz", "cases.a[%2e%2e%2fx].npz", "cases.a[y].2.npz", "cases.a[y].npz"],
        )
        self.assertEqual(self.recorded("cases.a[y].2.npz"), {"x.npy": struct.pack("<i", 2)})

    def test_orphans_are_listed_and_kept(self):
        self.fixture(case(expect=SNAPSHOT), case("b", expect=SNAPSHOT), case("c", expect=SNAPSHOT))
        self.fixture(case(expect=SNAPSHOT), name="other.yaml")
        gone = self.fixture(case(expect=SNAPSHOT), name="gone.yaml")
        self.ends(0, "run", ".", "--update")
        gone.unlink()
        self.fixture(case(expect=SNAPSHOT), case("b", expect=SNAPSHOT))
        self.ends(0, "run", "cases.yaml", "--update", "--filter", "*/a/*", says="2 orphaned")
        orphans = [line for line in self.said.splitlines() if line.startswith("ORPHAN")]
        self.assertEqual(orphans, ["ORPHAN snapshots/cases.c.npz", "ORPHAN snapshots/gone.a.npz"])
        self.assertEqual(len(self.names()), 5)

    def test_a_damaged_snapshot_fails_and_is_replaced(self):
        self.write("snapshots/cases.a.npz", "version https://git-lfs.github.com/spec/v1")
        self.ends(1, "run", self.fixture(case(expect=SNAPSHOT)), says="not a .npz archive")
        self.ends(0, "run", "cases.yaml", "--update", says="UPDATED")

    def not_recorded(self, *flags, says):
        self.ends(1, "run", "cases.yaml", "--update", *flags, says=says)
        self.assertIn("NOT RECORDED", self.said)
        self.assertEqual(self.names(), [])

    def test_nothing_is_recorded_from_forms_or_runs_that_disagree(self):
        self.fixture(case(expect=SNAPSHOT))
        other = self.editing(lambda call, reply: reply["outputs"][0].update(data=[1, 3]))
        self.not_recorded("--rest", other, says="rest-binary and rest-json disagree")
        counter = itertools.count()
        varying = self.editing(lambda call, reply: reply["outputs"][0].update(data=[1, next(counter)]))
        self.not_recorded("--rest", varying, *JSON_ONLY, says="two runs on rest-json disagree")

    def test_nothing_is_recorded_if_one_form_fails(self):
        self.fixture(case(expect=SNAPSHOT))
        failing = self.gateway(lambda call: is_inference(call) and refusal(500))
        self.not_recorded("--rest", failing, "--grpc", self.mock.grpc, says="HTTP 500")

    def test_made_up_outputs_are_not_recorded(self):
        tensors = {"input": [{"name": "x", "data_type": "TYPE_INT32", "dims": [1, 2]}]}
        tensors["output"] = [{"name": "y", "data_type": "TYPE_FP32", "dims": [2]}]
        path = self.fixture(case(model="m", expect=SNAPSHOT), models=[{"name": "m", "backend": "signature", **tensors}])
        self.start("--models", path)
        for flags in [[], self.server.flags[:2], self.server.flags[2:]]:
            self.not_recorded(*flags, says="made the outputs up")

    def test_a_credential_is_not_recorded(self):
        self.fixture(case(inputs=[tensor(["key sesame-0123456789"], datatype="BYTES")], expect=SNAPSHOT))
        self.not_recorded(*self.mock.flags, "-H", "Authorization: sesame-0123456789", says="repeats a credential")

    def test_a_link_does_not_lead_the_update_out_of_the_folder(self):
        self.fixture(case(expect=SNAPSHOT), name="theirs/cases.yaml")
        (self.folder / "snapshots").mkdir()
        (self.folder / "theirs/snapshots").symlink_to("../snapshots")
        self.ends(1, "run", "theirs", "--update", says="NOT RECORDED")
        self.assertEqual(self.names(), [])

    def test_what_json_cannot_carry_is_recorded_from_the_other_forms(self):
        nan = {"name": "y", "datatype": "FP32", "shape": [1], "hex": "0100c07f"}
        path = self.fixture(case(model="m", expect=SNAPSHOT), stubs=[{"model": "m", "respond": {"outputs": [nan]}}])
        self.assertEqual(self.ends(0, "run", path, "--update").count("skipped"), 1)
        self.assertEqual(self.recorded(), {"y.npy": bytes.fromhex("0100c07f")})
