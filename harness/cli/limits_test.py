"""Input past a limit is refused quickly, and in little memory. docs/limits.md states the limits."""

import resource
import struct
import subprocess
import zipfile

from ci.processes import DEADLINE_SECONDS, OIPCHECK, oipcheck
from mocks.base_test import MockCase

MIB = 1 << 20
# Processor time, which a busy machine does not stretch.
CAPS = {resource.RLIMIT_CPU: 10, resource.RLIMIT_DATA: 1024 * MIB}


def cap():
    for limit, value in CAPS.items():
        resource.setrlimit(limit, (value, value))


def case_with(source, datatype="INT8", shape="[1]", more=""):
    tensor = f"{{name: x, datatype: {datatype}, shape: {shape}, {source}}}"
    return f"cases: [{{name: a, {more} infer: {{model: echo, inputs: [{tensor}]}}}}]"


def matrix_of(variables):
    return f"matrix: { {chr(ord('a') + i): list(range(10)) for i in range(variables)} },"


def ladder(first, rung):
    """Each of 30 anchors uses the one before it nine times."""
    rungs = (f"  - &a{i + 1} " + rung.replace("#", ", ".join([f"*a{i}"] * 9)) for i in range(30))
    return "\n".join(["definitions:", f"  - &a0 {first}", *rungs])


def npy_header(shape):
    header = f"{{'descr': '|i1', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


class Limits(MockCase):
    def assert_refuses(self, path, cause):
        command = [OIPCHECK, "lint", path]
        result = subprocess.run(
            command, capture_output=True, text=True, preexec_fn=cap, timeout=DEADLINE_SECONDS, check=False
        )
        self.assertEqual(result.returncode, 2, result.stderr[:1000])
        self.assertRegex(result.stderr[:1000], f"{path.name}.*{cause}")
        self.assertLess(len(result.stderr), MIB)

    def sparse(self, name, size, start=b""):
        path = self.write(name, start)
        with path.open("r+b") as file:
            file.truncate(size)
        return path

    def test_yaml(self):
        long_ids = matrix_of(4).replace("{", f"{{e: [{{x: 1, name: {'a' * 50_000}}}], ")
        for text, cause in [
            (",", "invalid YAML"),
            ("{a: 1},", "invalid YAML"),
            ("&a [*a]", "no finished anchor"),
            ("[" * MIB, "deeper than the limit of 100"),
            ("{a: " * MIB, "deeper than the limit of 100"),
            (ladder("[x]", "[#]"), "more than 4000000 values"),
            (ladder("{x: 1}", "{<<: [#]}"), "more than 4000000 values"),
            (ladder("x" * MIB, "[#]"), "more than 4000000 values"),
            ("cases: [" + "1," * 4_000_001 + "]", "more than 4000000 values"),
            (case_with("data: [$a]", more=matrix_of(26)), "limit of 100000 cases"),
            (case_with(f"data: {[1] * 10_000}", more=matrix_of(4)), "20000000 values"),
            (case_with("generate: {seed: 1}", shape=[1024 * MIB + 1]), "limit of 1 GiB"),
            (case_with("generate: {seed: $a}", shape=[1000 * MIB], more=matrix_of(1)), "limit of 2 GiB"),
            (case_with("data: [$a, $b, $c, $d, $e.x]", shape=[5], more=long_ids), "20000000 values"),
            (case_with("generate: {seed: 1}", shape=[1 << 40] * 2), "too large"),
            (case_with("data: [1]", shape=[1] * 65), "64"),
            (case_with("data: [a, b, c], content_type: np, width: 1073741824", "BYTES", [3]), "limit of 2 GiB"),
            (case_with(f"data: {['a'] * 200_000}", shape=[200_000]), "INT8"),
            (
                "cases: [{name: a, together: [&r {infer: {model: echo, inputs: []}}" + ", *r" * 256 + "]}]",
                "limit is 256",
            ),
        ]:
            with self.subTest(text[:60]):
                self.assert_refuses(self.write("a.yaml", text), cause)

    def test_sizes_of_files(self):
        self.assert_refuses(self.sparse("a.yaml", 32 * MIB + 1), "32 MiB")
        self.assert_refuses(self.sparse("m/config.pbtxt", 32 * MIB + 1), "32 MiB")
        self.assert_refuses(self.sparse("a.onnx", 2048 * MIB), "limit")
        self.sparse("a.npy", 1024 * MIB + 1, npy_header((1024 * MIB,)))
        self.assert_refuses(self.write("a.yaml", case_with("file: a.npy")), "a.npy.*limit")

    def test_sizes_that_a_file_only_claims(self):
        self.write("a.npy", npy_header((1 << 40,)))
        self.assert_refuses(self.write("a.yaml", case_with("file: a.npy")), "a.npy")
        with zipfile.ZipFile(self.folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("x.npy", npy_header((1,)))
            archive.getinfo("x.npy").file_size = 1024 * MIB + 1
        self.assert_refuses(self.write("a.yaml", case_with("file: a.npz")), "a.npz.*limit is 1 GiB")

    def test_a_file_with_no_end(self):
        self.assert_refuses(self.write("a.yaml", case_with("file: /dev/zero")), "/dev/zero")

    def test_a_form_that_cannot_hold_a_tensor_is_skipped(self):
        # A negative INT8 takes ten bytes as a varint, and five in JSON.
        count = 108_000_000
        self.write("a.npy", npy_header((count,)) + b"\x80" * count)
        result = oipcheck("run", self.write("a.yaml", case_with("file: a.npy", shape=[count])))
        self.assertIn("rest-json cannot carry over 256 MiB of JSON", result.stdout)
        self.assertIn("grpc-typed cannot carry over 1024 MiB in one message", result.stdout)
        self.assertTrue(result.stdout.endswith("3 passed, 0 failed, 2 skipped\n"), result.stdout)

    def test_config_text(self):
        self.assert_refuses(self.write("m/config.pbtxt", "input {" * MIB), "unknown field")
