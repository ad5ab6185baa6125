"""--save-failures, and `oipcheck mock --replay` of what it writes."""

import json

from ci.processes import oipcheck, with_report
from mocks.base_test import MockCase, tensor

ECHOED = """
cases:
  - name: %s
    wires: [rest-json]
    infer: {model: echo, inputs: [&x {name: x, datatype: INT32, %s}]}
    expect: {outputs: [*x]}
"""
SQUARE = ECHOED % ("square", "shape: [2, 2], data: [1, 2, 3, 4]")


def messages(report):
    return sorted(finding["message"] for case in report["cases"] for finding in case.get("findings", []))


class SavedFailures(MockCase):
    def save(self, *arguments, folder="saved"):
        result, report = with_report(*arguments, "--save-failures", self.folder / folder)
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        return report

    def assert_status(self, status, *arguments):
        result = oipcheck(*arguments)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)

    def test_it_fails_the_same_way_until_the_server_is_fixed(self):
        self.start("--fault", "storage-order")
        report = self.save("run", self.write("a.yaml", SQUARE), *self.server.flags)
        (self.folder / "a.yaml").unlink()
        self.assertEqual(messages(with_report("run", self.folder / "saved", *self.server.flags)[1]), messages(report))
        self.assertIn("server: {name: oipcheck, version:", next(self.folder.glob("saved/*")).read_text())
        self.assert_status(0, "run", self.folder / "saved")

    def test_replay_serves_the_faulty_reply(self):
        self.save("run", self.write("a.yaml", SQUARE), "--fault", "storage-order")
        client = self.start("--replay", next(self.folder.glob("saved/*")))
        self.assertEqual(client.echo({"inputs": [tensor([1, 2, 3, 4], shape=[2, 2])]}), [1, 3, 2, 4])

    def test_replay_needs_a_reply(self):
        self.assertIn("a.yaml", self.refusal("mock", "--replay", self.write("a.yaml", SQUARE)))

    def test_every_kind_of_built_in_case_survives_being_written(self):
        faults = ("--fault", "infer.model-name", "--fault", "error.status")
        flags = ("--wire", "rest-binary,grpc-raw", "--strict")
        report = self.save("run", *flags, *faults)
        self.assertGreater(report["summary"]["failed"], 500)
        self.assert_status(0, "run", self.folder / "saved")
        again = with_report("run", self.folder / "saved", *faults)[1]
        self.assertEqual(again["summary"], {**report["summary"], "passed": 0, "skipped": 0})

    def test_what_conform_finds(self):
        for fault in ("health.live", "model.metadata", "infer.id-echo", "infer.rejects-invalid", "grpc.raw-encoding"):
            with self.subTest(fault):
                self.start("--fault", fault)
                flags = ("--model", "echo", "--echo", "--filter", f"conform/{fault}/*", "--strict")
                self.save("conform", *self.server.flags, *flags, folder=fault)
                again = with_report("run", self.folder / fault, *self.server.flags)[1]["summary"]
                self.assertEqual((again["passed"], again["skipped"]), (0, 0))
                self.assert_status(0, "run", self.folder / fault)

    def test_a_large_tensor_lies_beside_it(self):
        fixture = self.write("a.yaml", ECHOED % ("large", "shape: [100, 100], generate: {seed: 1}"))
        self.save("run", fixture, "--fault", "storage-order")
        self.assertEqual([path.read_bytes()[:6] for path in self.folder.glob("saved/*.npy")], [b"\x93NUMPY"])
        self.assertLess(next(self.folder.glob("saved/*.yaml")).stat().st_size, 2000)
        self.assert_status(0, "run", (self.folder / "saved").rename(self.folder / "moved"))

    def test_no_file_is_overwritten(self):
        arguments = ("run", self.write("a.yaml", SQUARE), "--fault", "storage-order")
        (first,) = self.save(*arguments)["cases"][0]["saved"]
        self.write(first, "mine")
        self.save(*arguments)
        self.assertEqual(sorted(path.read_text() == "mine" for path in self.folder.glob("saved/*")), [False, True])

    def test_no_credential_is_written(self):
        secret = "s3cr3t-t0ken"
        stub = {"model": "echo", "respond": {"error": {"class": "internal", "message": secret}}}
        self.start_with(json.dumps({"stubs": [stub]}))
        flags = ("--rest", f"http://{self.server.rest}", "--header", f"Authorization: Bearer {secret}")
        self.save("run", self.write("a.yaml", SQUARE), *flags)
        text = next(self.folder.glob("saved/*")).read_text()
        self.assertNotIn(secret, text)
        self.assertIn("***", text)

    def test_a_credential_in_a_raw_step_or_an_output_is_not_written(self):
        secret = "s3cr3t-t0ken"
        reply = {"outputs": [tensor([secret], datatype="BYTES")]}
        stubs = [{"model": "echo", "respond": reply}, {"model": "m", "respond": {"error": {"message": secret}}}]
        self.start_with(json.dumps({"stubs": stubs}))
        body = json.dumps({"inputs": [tensor([1])]})
        case = {"name": "raw", "rest": {"model": "m", "headers": {"X-Api-Key": secret}, "body": body}}
        self.save("run", self.write("raw.yaml", json.dumps({"cases": [case]})), *self.server.flags)
        reference = ("--against-rest", f"http://{self.server.rest}", "--against-header", f"X-Api-Key: {secret}")
        self.save("diff", self.write("a.yaml", SQUARE), *reference)
        self.assertEqual([secret in path.read_text() for path in self.folder.glob("saved/*")], [False, False])

    def test_a_name_stays_in_the_folder(self):
        self.save("run", self.write("a.yaml", SQUARE.replace("square", "../../$(x)")), "--fault", "storage-order")
        self.assertRegex(next(self.folder.glob("saved/*")).name, r"^[\w-]+\.yaml$")

    def test_a_folder_that_cannot_be_written(self):
        flags = ("--fault", "storage-order", "--save-failures", self.write("file", "") / "saved")
        result = oipcheck("run", self.write("a.yaml", SQUARE), *flags)
        self.assertIn(result.returncode, (2, 3))
        self.assertIn("file/saved", result.stdout + result.stderr)
