"""`oipcheck mock` on a Triton model repository."""

import base64
import json
import shutil

from ci.processes import ROOT, oipcheck
from mocks.base_test import MockCase, tensor
from mocks.repository.configs_test import config, state, write_model

X = tensor([1, 2], datatype="FP32", shape=[1, 2])
ENSEMBLE = """
platform: "ensemble"
max_batch_size: 4
input { name: "x" data_type: TYPE_FP32 dims: 2 }
output { name: "z" data_type: TYPE_FP32 dims: 2 }
ensemble_scheduling { step { model_name: "m" model_version: -1
                             input_map { key: "x" value: "x" } output_map { key: "y" value: "z" } } }
"""


class RepositoryTest(MockCase):
    def setUp(self):
        super().setUp()
        self.repository = self.folder / "models"

    def add(self, name, text, versions=("1",)):
        return write_model(self.repository / name, text, versions)

    def serve(self, *flags):
        self.api = self.start("--models", self.repository, *flags)

    def control(self, name, action, **parameters):
        return self.api.call("POST", f"/v2/repository/models/{name}/{action}", {"parameters": parameters})

    def ready(self):
        return [entry["name"] for entry in self.api.call("POST", "/v2/repository/index", {"ready": True})[1]]

    def test_version_policies(self):
        policies = {"": ["10"], "all {}": ["1", "2", "10"], "latest { num_versions: 2 }": ["2", "10"]}
        policies["specific { versions: [1, 2] }"] = ["1", "2"]
        for number, policy in enumerate(policies):
            self.add(f"m{number}", config(f"version_policy {{ {policy} }}"), ("1", "2", "10", "011", "notes"))
        self.serve()
        for number, versions in enumerate(policies.values()):
            self.assertEqual(self.api.call("GET", f"/v2/models/m{number}")[1]["versions"], versions)
            self.assertEqual(self.api.infer(f"m{number}", X)[1]["model_version"], versions[-1])
        self.assertEqual(self.api.infer("m1/versions/2", X)[1]["model_version"], "2")
        self.assert_refused(self.api.infer("m0/versions/2", X), 404, "no version '2'")

    def test_one_broken_model_stops_no_other_and_the_start_says_how_each_is_served(self):
        self.add("m", config())
        self.add("plan", config().replace('backend: "python"', 'platform: "tensorrt_plan"'))
        self.add("chain", ENSEMBLE)
        self.add("broken", config("max_batchsize: 1"))
        self.add("unversioned", config(), versions=())
        self.serve()
        self.assertEqual(self.ready(), ["chain", "m", "plan"])
        self.assertEqual(self.api.infer("chain", X)[1]["outputs"][0]["name"], "z")
        log = self.server.diagnostics()
        for name, runtime in (("m", "python"), ("plan", "tensorrt")):
            self.assertIn(f"model '{name}' needs the runtime '{runtime}', so it is served from its signature", log)
        self.assertRegex(log, r"'broken' is not served: .*config.pbtxt:5:\d+: .*max_batchsize")
        self.assertRegex(log, "'unversioned' is not served: .*no version folder")

    def test_made_up_outputs_fit_the_signature_and_depend_only_on_their_row(self):
        outputs = (
            'output { name: "n" data_type: TYPE_INT64 dims: -1 } output { name: "s" data_type: TYPE_STRING dims: 1 }'
        )
        self.add("m", config(outputs, x="data_type: TYPE_FP32 dims: -1"))

        def answer(*rows):
            _, reply = self.api.infer("m", tensor(rows, datatype="FP32", shape=[len(rows), 3]))
            return {output["name"]: output for output in reply["outputs"]}

        self.serve()
        both = answer([1, 2, 3], [4, 5, 6])
        self.assertEqual({name: both[name]["shape"] for name in both}, {"y": [2, 2], "n": [2, 3], "s": [2, 1]})
        self.assertTrue(all(0 <= value < 1 for value in both["y"]["data"]))
        self.assertTrue(all(value in range(10) for value in both["n"]["data"]))
        self.assertNotEqual(both["y"]["data"][:2], both["y"]["data"][2:])
        self.serve()
        self.assertEqual(answer([4, 5, 6])["y"]["data"], both["y"]["data"][2:])

    def test_a_configuration_and_labels_as_windows_saves_them(self):
        text = config(y='data_type: TYPE_FP32 dims: 2 label_filename: "labels.txt"').replace("python", "identity")
        folder = self.add("m", "\ufeff" + text.replace("\n", "\r\n"))
        (folder / "labels.txt").write_bytes("\ufeffcat\r\ndog\r\n".encode())
        self.serve()
        _, reply = self.api.infer("m", X, outputs=[{"name": "y", "parameters": {"classification": 2}}])
        self.assertEqual(reply["outputs"][0]["data"], ["2.000000:1:dog", "1.000000:0:cat"])

    def test_load_reads_the_folder_again_and_a_failure_keeps_the_old_model(self):
        folder = self.add("m", config())
        self.serve("--model-control", "explicit")
        self.assertEqual(self.ready(), [])
        self.assertEqual(self.control("m", "load")[0], 200)
        (folder / "2").mkdir()
        self.assertEqual(self.control("m", "load")[0], 200)
        (folder / "config.pbtxt").write_text("{")
        self.assert_refused(self.control("m", "load"), 400, "config.pbtxt:1:1")
        self.assertEqual(self.api.infer("m", X)[1]["model_version"], "2")
        self.assertEqual(self.control("m", "unload")[0], 200)
        self.assert_refused(self.api.infer("m", X), 404, "unloaded")

    def test_an_ensemble_comes_and_goes_with_its_steps(self):
        self.add("m", config())
        self.add("chain", ENSEMBLE)
        self.serve("--model-control", "explicit")
        for name, flag, left in (("chain", False, ["m"]), ("chain", True, []), ("m", False, [])):
            self.control("chain", "load")
            self.assertEqual(self.ready(), ["chain", "m"])
            self.control(name, "unload", unload_dependents=flag)
            self.assertEqual(self.ready(), left)

    def test_an_ensemble_needs_the_sequence_that_its_step_does(self):
        self.add("m", config("sequence_batching {}"))
        self.add("chain", ENSEMBLE)
        self.serve()
        self.assert_refused(self.api.infer("chain", X), 400, "sequence_id")
        self.assertEqual(self.api.infer("chain", X, parameters={"sequence_id": 1, "sequence_start": True})[0], 200)

    def test_an_iterative_model_needs_no_sequence(self):
        self.add("m", config("sequence_batching { iterative_sequence: true }", batch=1))
        self.serve()
        self.assertEqual([self.api.infer("m", X)[0] for _ in range(2)], [200, 200])

    def test_only_a_change_makes_a_load_start_afresh(self):
        folder = self.add("m", config(y='data_type: TYPE_FP32 dims: 2 label_filename: "labels"'))
        (folder / "labels").write_text("cat")
        self.serve()
        self.api.infer("m", X)
        for labels, count in (("cat", 1), ("dog", 0)):
            (folder / "labels").write_text(labels)
            self.control("m", "load")
            self.assertEqual(self.api.call("GET", "/v2/models/m/stats")[1]["model_stats"][0]["inference_count"], count)

    def test_an_ensemble_must_fit_its_steps(self):
        self.add("m", config(x="data_type: TYPE_INT8 dims: 2"))
        self.add("chain", ENSEMBLE)
        self.assertRegex(oipcheck("lint", self.repository).stderr, r"chain/config.pbtxt:6:1: error: .*'x'.*INT8")

    def test_control_can_be_switched_off(self):
        self.add("m", config())
        self.serve("--model-control", "none")
        self.assert_refused(self.control("m", "unload"), 503, "--model-control")
        self.assertEqual(self.ready(), ["m"])

    def test_no_request_names_a_path_outside_the_repository(self):
        self.add("m", config())
        outside = write_model(self.folder / "outside", config())
        (self.folder / "labels.txt").write_text("secret\n")
        self.serve()
        for name in ("..%2Foutside", str(outside).replace("/", "%2F"), "m%2F..%2F..%2Foutside"):
            self.assert_refused(self.control(name, "load"), 400, "is not a model's name")
        sent = self.api.call("GET", "/v2/models/m/config")[1]
        for labels in ("../../labels.txt", str(self.folder / "labels.txt")):
            output = sent["output"][0] | {"label_filename": labels}
            self.assert_refused(
                self.control("m", "load", config=json.dumps(sent | {"output": [output]})), 400, "folder"
            )
        file = {"file:../planted": base64.b64encode(b"x").decode()}
        self.assert_refused(self.control("m", "load", config=json.dumps(sent), **file), 400, "folder")
        self.assertEqual(self.ready(), ["m"])

    def test_a_sent_config_uses_a_file_only_as_the_folders_own_does(self):
        own = state('name: "s" data_type: TYPE_FP32 dims: 2 data_file: "zeros"')
        folder = self.add("m", own.replace('name: "y"', 'name: "y" label_filename: "labels"'))
        (folder / "initial_state").mkdir()
        for name in ("labels", "1/model.py", "initial_state/zeros", "initial_state/private"):
            (folder / name).write_text("8 bytes\n")
        self.serve()
        shown = json.dumps(self.api.call("GET", "/v2/models/m/config")[1] | {"max_batch_size": 2})
        self.assertEqual(self.control("m", "load", config=shown)[0], 200)

        for name in ("1/model.py", "config.pbtxt", "initial_state/zeros", "absent"):
            sent = shown.replace('"labels"', f'"{name}"')
            self.assert_refused(self.control("m", "load", config=sent), 400, f"has no label_filename '{name}'")
        sent = shown.replace('"zeros"', '"private"')
        self.assert_refused(self.control("m", "load", config=sent), 400, "has no data_file 'private'")
        warmup = {"batch_size": 1, "inputs": {"x": {"data_type": "TYPE_FP32", "dims": [2], "input_data_file": "f"}}}
        sent = json.dumps(json.loads(shown) | {"model_warmup": [warmup]})
        self.assert_refused(self.control("m", "load", config=sent), 400, "has no input_data_file 'f'")

    def test_a_sent_config_cannot_choose_another_file_as_the_model(self):
        folder = self.add("m", config())
        shutil.copy(ROOT / "fixtures/models/files/linear.onnx", folder / "1/private.onnx")
        shutil.copy(ROOT / "fixtures/models/files/letters.model", folder / "1/private.model")
        self.serve()
        for sent in ({"backend": "onnxruntime", "default_model_filename": "private.onnx"}, {"backend": "tokenizer"}):
            self.assert_refused(self.control("m", "load", config=json.dumps(sent)), 400, "can run only the file")

    def test_a_sent_config_may_name_a_file_that_is_sent_with_it(self):
        self.add("m", config().replace("python", "identity"))
        self.serve()
        sent = self.api.call("GET", "/v2/models/m/config")[1]
        sent["output"][0]["label_filename"] = "mine"
        files = {"file:1/model": "", "file:mine": base64.b64encode(b"cat\ndog").decode()}
        self.assertEqual(self.control("m", "load", config=json.dumps(sent), **files)[0], 200)
        _, reply = self.api.infer("m", X, outputs=[{"name": "y", "parameters": {"classification": 1}}])
        self.assertEqual(reply["outputs"][0]["data"], ["2.000000:1:dog"])

    def test_stubs_answer_for_a_model_of_the_repository(self):
        self.add("m", config())
        stubs = self.folder / "stubs.yaml"
        text = "stubs: [{model: m, respond: {outputs: [{name: y, datatype: FP32, shape: [1, 2], data: [7, 8]}]}}]"
        stubs.write_text(text)
        self.serve("--models", stubs)
        self.assertEqual(self.api.infer("m", X)[1]["outputs"][0]["data"], [7, 8])
        stubs.write_text(text.replace("FP32", "INT8"))
        result = oipcheck("lint", self.repository, stubs)
        self.assertIn("stubs.yaml:1:9: error: output 'y' of model 'm' is FP32 [-1,2]", result.stderr)
