"""Which ONNX Runtime the program takes, and what it says of a model that this one cannot load."""

import os
import shutil
import subprocess
from pathlib import Path

from ci.processes import OIPCHECK, ROOT, oipcheck
from mocks.base_test import MockCase, protobuf_field

LINEAR = (ROOT / "fixtures/models/files/linear.onnx").read_bytes()
LIBRARY = (Path(OIPCHECK).parent.parent / "libexec/oipcheck/libonnxruntime.so").resolve()
PACKAGE = "lib/python3.11/site-packages/onnxruntime/capi"
# The file begins with its IR version, and ends with its opset. Each is one byte.
IR_99 = LINEAR[:1] + bytes([99]) + LINEAR[2:]
OPSET_99 = LINEAR[:-1] + bytes([99])
CASE = """cases:
  - name: a
    infer: {model: echo, inputs: [{name: x, datatype: FP32, shape: [1, 3], data: [1, 2, 3]}]}
    expect: {oracle: new.onnx}"""


class Search(MockCase):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "an [odd] {name,}*"
        (self.prefix / "bin").mkdir(parents=True)
        self.program = shutil.copy(OIPCHECK, self.prefix / "bin")

    def put_library(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(LIBRARY)
        return path

    def run_program(self, *arguments, **variables):
        environment = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""), **variables}
        return subprocess.run([self.program, *arguments], env=environment, capture_output=True, text=True, check=False)

    def taken(self, **variables):
        lines = self.run_program("--version", **variables).stdout.splitlines()
        return next(line for line in lines if line.startswith("ONNX Runtime: ")).split(", ", 2)[-1]

    def test_each_place_wins_over_the_later_ones(self):
        active = {"VIRTUAL_ENV": self.folder / "venv", "CONDA_PREFIX": self.folder / "conda"}
        for place in [
            active["CONDA_PREFIX"] / PACKAGE / "libonnxruntime.so.1.30.0",
            active["VIRTUAL_ENV"] / PACKAGE / "libonnxruntime.so.1.30.0",
            self.prefix / "onnxruntime/capi/libonnxruntime.so.1.9.0",
            self.prefix / PACKAGE / "libonnxruntime.so.1.20.0",
            self.prefix / "lib/python3.10/dist-packages/onnxruntime/capi/libonnxruntime.so.1.100.0",
        ]:
            self.assertEqual(str(self.put_library(place)), self.taken(**active))
        self.assertEqual(self.taken(OIPCHECK_ONNX_LIBRARY=LIBRARY), str(LIBRARY))

    def test_the_library_that_came_along_wins_only_over_another_environment(self):
        self.put_library(self.folder / PACKAGE / "libonnxruntime.so.1.30.0")
        self.put_library(self.prefix / "libexec/oipcheck/libonnxruntime.so")
        self.assertEqual(self.taken(VIRTUAL_ENV=self.folder), str(LIBRARY))
        own = self.put_library(self.prefix / PACKAGE / "libonnxruntime.so.1.30.0")
        self.assertEqual(self.taken(VIRTUAL_ENV=self.folder), str(own))

    def test_a_virtual_environment_inherits_only_if_it_was_made_to(self):
        settings = f"home = {self.folder}/python/bin\ninclude-system-site-packages = %s\n"
        self.write(self.prefix / "pyvenv.cfg", settings % "true")
        for environment in ("python", "python/local", ".local"):
            library = self.put_library(self.folder / environment / PACKAGE / "libonnxruntime.so.1.30.0")
            self.assertEqual(self.taken(HOME=self.folder), str(library))
        self.write(self.prefix / "pyvenv.cfg", settings % "false")
        self.assertNotIn(str(self.folder), self.taken(HOME=self.folder))

    def test_without_a_library_a_repository_makes_nothing_up(self):
        if "ONNX Runtime: yes" in self.run_program("--version").stdout:
            self.skipTest("this machine has an ONNX Runtime of its own")
        self.write("models/linear/1/model.onnx", LINEAR)
        tensor = '{ name: "%s" data_type: TYPE_FP32 dims: [-1, %d] }'
        config = f'backend: "onnxruntime" input {tensor % ("x", 3)} output {tensor % ("y", 2)}'
        self.write("models/linear/config.pbtxt", config)
        text = "repository: models\n" + CASE.replace("echo", "linear").replace(
            "oracle: new.onnx", "outputs: [{name: y}]"
        )
        case = self.write("case.yaml", text)
        result = self.run_program("run", case)
        self.assertEqual(result.returncode, 2, result.stdout)
        self.assertIn("ONNX Runtime is not installed", result.stderr)
        # Another server computes the model, so this machine needs no library for that.
        self.start("--models", self.folder / "models")
        result = self.run_program("run", case, *self.server.flags)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_a_damaged_library_is_not_passed_over(self):
        self.put_library(self.prefix / "libexec/oipcheck/libonnxruntime.so")
        damaged = self.write(self.prefix / PACKAGE / "libonnxruntime.so.1.30.0", "no library")
        self.assertIn(f"cannot load ONNX Runtime: {damaged}", self.run_program("--version").stdout)

    def test_without_a_library_lint_says_what_it_has_not_checked(self):
        if "ONNX Runtime: yes" in self.run_program("--version").stdout:
            self.skipTest("this machine has an ONNX Runtime of its own")
        result = self.run_program("lint", "--strict", self.write("new.onnx", IR_99))
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, r"new.onnx: note: it was not loaded: .*pip install onnxruntime")

    def test_the_library_keeps_no_record_for_its_makers(self):
        self.put_library(self.prefix / "libexec/oipcheck/libonnxruntime.so")
        home = self.folder / "home"
        home.mkdir()
        result = self.run_program("run", "--filter", "models/onnx/*", "--wire", "direct", HOME=home)
        self.assertRegex(result.stdout, r"[1-9]\d* passed, 0 failed, 0 skipped")
        self.assertEqual(list(home.iterdir()), [])


class Refusals(MockCase):
    def test_a_model_that_is_too_new_gets_one_line(self):
        for contents, cause in [
            (IR_99, "IR version 99, and the library reads"),
            (OPSET_99, "opset 99, and the library knows"),
        ]:
            line = rf"ONNX Runtime [\d.]+ is too old: the model has {cause} up to \d+; upgrade onnxruntime .*\n"
            self.write("models/new/1/model.onnx", contents)
            file = self.write("new.onnx", contents)
            declares = self.write("declares.yaml", "models: [{name: new, file: new.onnx}]")
            asks = self.write("asks.yaml", CASE)
            for path in (file, self.folder / "models", declares, asks):
                with self.subTest(cause=cause, path=path.name):
                    self.assertRegex(self.refusal("lint", path), rf"\A\S+[.]onnx: error: {line}")
            result = oipcheck("run", asks, "--wire", "direct")
            self.assertNotEqual(result.returncode, 0)
            self.assertRegex(result.stdout + result.stderr, line)

    def test_lint_refuses_a_graph_that_cannot_load(self):
        broken = self.write("broken.onnx", LINEAR.replace(b"\x0a\x01x\x0a\x01w", b"\x0a\x01q\x0a\x01w"))
        self.assertRegex(self.refusal("lint", broken), r"broken.onnx: error: ONNX Runtime: .*'q'")

    def test_an_operator_from_a_plug_in_is_no_error(self):
        # The first node gets another operator (field 4) and domain (7) in as many bytes, and the model imports that.
        own = protobuf_field(4, b"OwnOp") + protobuf_field(7, b"x")
        model = LINEAR.replace(protobuf_field(4, b"MatMul") + protobuf_field(7, b""), own)
        model += protobuf_field(8, protobuf_field(1, b"x") + b"\x10\x01")
        result = oipcheck("lint", "--strict", self.write("own.onnx", model))
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stderr, r"own.onnx: note: it was not loaded: .*x:Own")
