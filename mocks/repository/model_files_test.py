import json
import shutil

from ci.processes import ROOT, oipcheck, run_with_report
from mocks.base_test import MockCase, tensor

FILES = ROOT / "fixtures/models/files"
X = tensor([1, 2, 3], "x", "FP32", [1, 3])
Y = [22.5, 11.5]
ASKS_THE_ORACLE = f"""cases:
  - name: a
    infer: {{model: linear, inputs: [{X}], outputs: [y]}}
    expect: {{oracle: "{FILES}/linear.onnx", %s}}"""


class ModelFiles(MockCase):
    def repository(self, contents, config=""):
        self.write("models/linear/1/model.onnx", contents)
        self.write("models/linear/config.pbtxt", f'platform: "onnxruntime_onnx" {config}')
        return self.folder / "models"

    def test_a_file_is_served_under_its_name(self):
        client = self.start("--models", FILES / "linear.onnx")
        metadata = client.call("GET", "/v2/models/linear")[1]
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}])
        self.assertEqual(client.infer("linear", X)[1]["outputs"][0]["data"], Y)

    def test_a_sent_config_still_runs_the_file_that_the_folder_names(self):
        models = self.repository(b"", 'default_model_filename: "own.onnx"')
        shutil.copy(FILES / "linear.onnx", models / "linear/1/own.onnx")
        client = self.start("--models", models)
        sent = json.dumps(client.call("GET", "/v2/models/linear/config")[1])
        self.assertEqual(
            client.call("POST", "/v2/repository/models/linear/load", {"parameters": {"config": sent}})[0], 200
        )
        self.assertEqual(client.infer("linear", X)[1]["outputs"][0]["data"], Y)

    def test_a_served_version_needs_its_file_if_any_version_has_one(self):
        models = self.repository((FILES / "linear.onnx").read_bytes())
        (models / "linear/2").mkdir()
        self.assertIn("version 2 has no model file", self.refusal("lint", models))

    def test_as_in_triton_a_loaded_model_outlives_its_file(self):
        models = self.repository((FILES / "linear.onnx").read_bytes())
        client = self.start("--models", models, "--profile", "triton")
        shutil.rmtree(models)
        self.assertEqual(client.infer("linear", X)[1]["outputs"][0]["data"], Y)

    def test_as_in_triton_a_broken_model_keeps_the_server_from_being_ready(self):
        models = self.repository(b"no model")
        self.write("models/sound/1/model.onnx", (FILES / "linear.onnx").read_bytes())
        self.assertEqual(self.start("--models", models).call("GET", "/v2/health/ready")[0], 200)
        client = self.start("--models", models, "--profile", "triton")
        self.assertNotEqual(client.call("GET", "/v2/health/ready")[0], 200)
        client.call("POST", "/v2/repository/models/linear/unload", {})
        self.assertEqual(client.call("GET", "/v2/health/ready")[0], 200)

    def test_a_bad_file_is_named_with_its_cause(self):
        samples = {
            "an ONNX model": ("a.onnx", FILES / "linear.onnx"),
            "a SentencePiece model": ("a.model", FILES / "letters.model"),
            "a Core ML model": ("a.mlmodel", FILES / "encoder.mlpackage/Data/com.apple.CoreML/model.mlmodel"),
        }
        for kind, (name, sample) in samples.items():
            self.assertIn(f"{name}: error: No such file", self.refusal("lint", self.folder / name))
            whole = sample.read_bytes()
            causes = {b"": "empty", whole[:-1]: "cut short", whole[: len(whole) // 2]: "cut short"}
            causes[b"version https://git-lfs.github.com/spec/v1\n"] = "a Git LFS pointer"
            causes |= {path.read_bytes(): other for other, (_, path) in samples.items() if other != kind}
            for contents, cause in causes.items():
                text = self.refusal("mock", "--models", self.write(name, contents))
                self.assertIn(f"{name}: error: not {kind}: the file is {cause}", text)

    def test_a_bad_array_is_named_with_its_cause(self):
        archive, array = (FILES / "arrays.npz").read_bytes(), (FILES / "picture.npy").read_bytes()
        for name, contents, cause in [
            ("a.npy", array[:-1], "needs 12 elements"),
            ("a.npy", archive, "archive, not a .npy file"),
            ("a.npz", archive[:-30], "cut off"),
            ("a.npz", array, "not a .npz archive"),
            ("a.npz", archive, "no array 'x'; the archive has fortran, words"),
        ]:
            self.write(name, contents)
            text = f"cases: [{{name: a, infer: {{model: m, inputs: [{{name: x, file: {name}}}]}}}}]"
            self.assertRegex(self.refusal("lint", self.write("f.yaml", text)), f"f.yaml:1:.*{name}: .*{cause}")

    def test_a_provider_or_library_that_is_lacking_is_an_error(self):
        serve = ["mock", "--models", FILES / "linear.onnx"]
        self.assertRegex(self.refusal(*serve, "--provider", "trt8"), "lacks the provider trt8 .*it has cpu")
        self.assertIn("absent.so", self.refusal(*serve, "--onnx-library", self.folder / "absent.so"))
        result = oipcheck("run", "fixtures/models/onnx.yaml", "--provider", "gpu")
        self.assertRegex(result.stdout, r"(?s)lacks the provider gpu.*\n0 passed, [1-9]\d* failed")
        self.assertIn("CPU_AND_NE", self.refusal("mock", "--compute-units", "NPU"))

    def test_a_declaration_must_agree_with_the_file(self):
        for declared, cause in [
            ("{name: z, data_type: FP32, dims: [1]}", "the model file has no input 'z'; it has 'x'"),
            ("{name: x, data_type: FP64}", "declared as FP64, but the model file has FP32"),
            ("{name: x, dims: [-1, 4]}", "declared as [-1,4], but the model file has [-1,3]"),
        ]:
            fixture = self.write("f.yaml", f"models: [{{name: m, file: '{FILES}/linear.onnx', input: [{declared}]}}]")
            self.assertIn(cause, self.refusal("lint", fixture, "--allow-files", FILES))

    def test_a_repository_runs_its_files_unless_told_not_to(self):
        repository = self.repository((FILES / "linear.onnx").read_bytes(), "max_batch_size: 2")
        self.assertEqual(self.start("--models", repository).infer("linear", X)[1]["outputs"][0]["data"], Y)
        tensors = 'input {name: "x" data_type: TYPE_FP32 dims: [1, 3]} '
        tensors += 'output {name: "y" data_type: TYPE_FP32 dims: [1, 2]}'
        pointer = b"version https://git-lfs.github.com/spec/v1\n"
        for contents, flags in [(b"damaged", ["--made-up-outputs"]), (pointer, [])]:
            client = self.start("--models", self.repository(contents, tensors), *flags)
            self.assertLess(max(client.infer("linear", X)[1]["outputs"][0]["data"]), 1)
            self.assertIn("made-up outputs", self.server.diagnostics())
        self.assertIn("Git LFS", self.refusal("mock", "--models", repository, "--provider", "cpu"))
        self.assertIn("not an ONNX model", self.refusal("mock", "--models", self.repository(b"damaged", tensors)))

    def test_a_folder_of_packages_is_a_model_each(self):
        names = ["unet", "vae_decoder"]
        for name in names:
            shutil.copytree(FILES / "encoder.mlpackage", self.folder / f"{name}.mlpackage")
        client = self.start("--models", self.folder, "--compute-units", "CPU_ONLY")
        self.assertEqual([model["name"] for model in client.call("POST", "/v2/repository/index")[1]], names)
        self.assertRegex(self.server.diagnostics(), r"'unet' was read in \d.* CPU_ONLY.*made up")

    def test_the_oracle_tells_a_server_that_is_a_little_off(self):
        answer = tensor([22.5, 11.501], "y", "FP32", [1, 2])
        self.start_with(f"stubs: [{{model: linear, respond: {{outputs: [{answer}]}}}}]")
        for tolerance, failed in [("", 4), ("tolerance: {abs: 0.0001}", 4), ("tolerance: {abs: 0.01}", 0)]:
            fixture = self.write("f.yaml", ASKS_THE_ORACLE % tolerance)
            result, report = run_with_report(fixture, *self.server.flags, "--allow-files", FILES)
            self.assertEqual((report["summary"]["failed"], report["summary"]["passed"]), (failed, 4 - failed))
            self.assertEqual("expected 11.5 (" in result.stdout, failed > 0)
