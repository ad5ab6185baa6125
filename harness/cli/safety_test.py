"""That nothing is lost, shown or changed without leave."""

import json
import shlex
import signal
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

from ci.fake_servers import Answer
from ci.processes import DEADLINE_SECONDS, OIPCHECK, ROOT, oipcheck
from harness.base_test import JSON_ONLY, VerdictCase, X, case, is_inference


def reading(path):
    return case(inputs=[{"name": "x", "datatype": "BYTES", "shape": [1], "data": [{"file": str(path)}]}])


class Inputs(VerdictCase):
    def test_a_file_of_no_bytes_is_named(self):
        empty = self.write("empty.yaml", "")
        for words in (
            ["run"],
            ["lint"],
            ["list"],
            ["mock", "--models"],
            ["mock", "--replay"],
            ["run", "--known-failures"],
        ):
            self.assertIn("empty.yaml: error: the file is empty", self.refusal(*words, empty))
        for name in ("empty.npy", "empty.npz"):
            self.write(name, "")
            self.assertIn(name, self.refusal("run", self.fixture(case(inputs=[{"name": "x", "file": name}]))))
        for name in ("empty.onnx", "empty.model", "empty.mlmodel"):
            self.assertIn(name, self.refusal("lint", self.write(name, "")))

    def test_a_fixture_reads_only_below_the_folders_that_it_is_given(self):
        secret = self.write("private/key.txt", "canary")
        self.write("bug-2/key.txt", "canary")
        self.write("bug/own/key.txt", "mine")
        (self.folder / "bug/link.txt").symlink_to(secret)
        (self.folder / "bug/door").symlink_to(secret.parent)
        for path in ("../private/key.txt", secret, "link.txt", "door/key.txt", "own/../../private/key.txt"):
            with self.subTest(path):
                self.fixture(reading(path), name="bug/a.yaml")
                self.ends(2, "run", "bug", says="--allow-files")
                self.ends(0, "run", "bug/a.yaml", *JSON_ONLY, "--allow-files", "private")
                self.ends(0, "run", ".", *JSON_ONLY)
        self.ends(2, "run", self.fixture(reading("../bug-2/key.txt"), name="bug/a.yaml"), says="--allow-files")
        self.ends(0, "run", self.fixture(reading("own/key.txt"), name="bug/a.yaml"), *JSON_ONLY)

    def test_every_key_that_names_a_file_is_confined(self):
        outside = "../private/x"
        for extension in ("", ".npy", ".npz", ".onnx"):
            self.write("private/x" + extension, "canary")
        output = {"name": "y", "data_type": "TYPE_FP32", "dims": [1], "label_filename": "link"}
        self.write("bug/link", "").unlink()
        (self.folder / "bug/link").symlink_to(outside)
        for document in [
            {"cases": [case(inputs=[{"name": "x", "file": outside + ".npy"}])]},
            {"cases": [case(expect={"outputs": outside + ".npz"})]},
            {"cases": [case(expect={"oracle": outside + ".onnx"})]},
            {"cases": [{"name": "a", "rest": {"model": "m", "body": {"file": outside}}}]},
            {"models": [{"name": "m", "config": outside}]},
            {"models": [{"name": "m", "file": outside + ".onnx"}]},
            {"models": [{"name": "m", "file": "m.onnx", "engine_cache": "../private"}]},
            {
                "models": [
                    {
                        "name": "m",
                        "backend": "signature",
                        "input": [{**output, "label_filename": None}],
                        "output": [output],
                    }
                ]
            },
        ]:
            fixture = self.write("bug/a.yaml", json.dumps(document).replace(', "label_filename": null', ""))
            for command in (["lint"], ["list"], ["mock", "--models"], ["conform", "--model", "m", "--sample"]):
                with self.subTest((document, command)):
                    self.assertIn("--allow-files", self.refusal(*command, fixture))

    def test_the_weights_of_an_onnx_model_are_confined(self):
        def field(number, *parts):
            contents = b"".join(parts)
            return bytes([number << 3 | 2, len(contents)]) + contents

        self.write("private/key", "canary")
        weights = field(13, field(1, b"location"), field(2, b"../private/key"))
        # A second graph is merged into the first. The tensor is an initializer, or a node's constant.
        for graph in (field(5, weights), field(1, field(5, field(5, weights)))):
            self.write("bug/m.onnx", (ROOT / "fixtures/models/files/linear.onnx").read_bytes() + field(7, graph))
            fixture = self.write("bug/a.yaml", "models: [{name: m, file: m.onnx}]")
            self.assertRegex(self.refusal("lint", fixture), "its weights in '../private/key': .*--allow-files")
            self.assertNotIn("its weights", oipcheck("lint", fixture, "--allow-files", self.folder / "private").stderr)

    def test_a_link_that_is_found_in_a_folder_is_confined_too(self):
        mine = self.fixture(case(), name="private/mine.yaml")
        (self.folder / "bug").mkdir()
        (self.folder / "bug/a.yaml").symlink_to(mine)
        self.ends(2, "run", "bug", says="--allow-files")
        self.ends(0, "run", "bug/a.yaml", *JSON_ONLY)

    def test_a_rerun_line_may_read_what_the_run_could(self):
        self.write("suite/data/text", "hello")
        self.fixture({**reading("../data/text"), "expect": {"error": True}}, name="suite/cases/a.yaml")
        self.ends(1, "run", "suite", *JSON_ONLY)
        self.assertEqual(self.ends(1, *shlex.split(self.report["cases"][0]["rerun"])[1:]), ["failed"])

    def test_the_known_failures_are_no_fixture(self):
        self.fixture(case("bad", expect={"error": True}), case("good"), name="suite/a.yaml")
        self.write("suite/known.yaml", "known_failures: [{pattern: '*/bad/*', reason: on purpose}]")
        for paths in (["suite"], ["suite/a.yaml", "suite/known.yaml"]):
            statuses = self.ends(0, "run", *paths, *JSON_ONLY, "--known-failures", "./suite/known.yaml")
            self.assertEqual(statuses, ["known-failure", "passed"])

    def test_no_library_comes_from_the_current_folder(self):
        for name in ("libz.so.1", "libm.so.6", "libstdc++.so.6"):
            self.write(name, "not a library")
        self.ends(0, "run", "--filter", "models/tokenizer/*/direct")


class Reports(VerdictCase):
    def test_a_report_replaces_no_input_and_no_yaml(self):
        self.fixture(reading("text.json"))
        files = {name: self.write(name, "A: precious") for name in ("text.json", "headers.txt", "other.YML")}
        (self.folder / "link.json").symlink_to("other.YML")
        for flag in ("--json", "--junit", "--html"):
            for path in (*files, "link.json", "new.yaml"):
                result = oipcheck(
                    "run", "cases.yaml", *self.mock.flags, "-H", "@headers.txt", flag, path, cwd=self.folder
                )
                self.assertEqual(result.returncode, 2)
                self.assertIn(f"{flag} {path} would replace", result.stderr)
        self.assertEqual({path.read_text() for path in files.values()}, {"A: precious"})
        self.assertFalse((self.folder / "new.yaml").exists())
        self.assertIn("another report", self.refusal("run", "--json", self.folder / "r", "--html", self.folder / "r"))

    def test_a_report_replaces_no_fixture_in_json(self):
        first, second = self.fixture(case(), name="a.json"), self.fixture(case(), name="b.json")
        self.assertIn("would replace a fixture", self.refusal("run", "--json", first, second))
        self.assertIn("infer", first.read_text())

    def test_a_report_spares_what_a_broken_fixture_may_have_named(self):
        data = self.write("data.bin", "precious")
        self.refusal("run", self.write("broken.yaml", "cases: [{file: data.bin"), "--json", data)
        self.assertEqual(data.read_text(), "precious")

    def test_a_report_is_replaced_whole(self):
        old = self.write("report.json", "old")
        with old.open() as reader:
            oipcheck("run", self.fixture(case()), "--json", old)
            self.assertEqual(reader.read(), "old", "the file was written in place")
        self.assertEqual(json.loads(old.read_text())["summary"]["passed"], 5)

    def test_a_report_may_go_to_a_pipe(self):
        result = oipcheck("run", self.fixture(case()), "--json", "/dev/stderr")
        self.assertEqual(json.loads(result.stderr)["summary"]["passed"], 5)

    def test_an_interrupted_run_cleans_up_and_reports_what_ran(self):
        start = {"sequence_id": 1, "sequence_start": True}
        steps = [{"infer": case(parameters=start)["infer"]}, {"infer": case(id="hang")["infer"]}]
        fixture = self.fixture(case("done"), {"name": "stuck", "steps": steps}, case("later"))
        for number in (signal.SIGINT, signal.SIGTERM):
            stuck, bodies = threading.Event(), []

            def hang(call, stuck=stuck, bodies=bodies):
                bodies.extend([json.loads(call.body)] if is_inference(call) else [])
                return b"hang" in call.body and (stuck.set() or call.stay_silent() or Answer(200, b""))

            reports = ("--json", self.folder / "r.json", "--junit", self.folder / "r.xml")
            command = [OIPCHECK, "run", fixture, "--rest", self.gateway(hang), *JSON_ONLY, "--timeout", "600", *reports]
            with subprocess.Popen(
                command,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
            ) as process:
                self.assertTrue(stuck.wait(DEADLINE_SECONDS))
                process.send_signal(number)
                self.assertEqual(process.wait(DEADLINE_SECONDS), -number)
            report = json.loads((self.folder / "r.json").read_text())
            self.assertEqual([each["status"] for each in report["cases"]], ["passed", "skipped", "skipped"])
            self.assertIn(number.name, report["error"])
            self.assertEqual(ElementTree.parse(self.folder / "r.xml").getroot().get("errors"), "1")
            self.assertEqual(
                bodies[-1]["parameters"], {**bodies[1]["parameters"], "sequence_start": False, "sequence_end": True}
            )

    def test_a_failed_write_to_standard_output_is_no_success(self):
        with Path("/dev/full").open("w") as full:
            for words in (["list"], ["--version"], ["run", self.fixture(case())], ["lint", self.fixture(case())]):
                result = subprocess.run([OIPCHECK, *words], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
                self.assertEqual((result.returncode, "standard output" in result.stderr), (3, True), words)


class RawSteps(VerdictCase):
    def test_a_raw_step_changes_another_server_only_with_leave(self):
        paths = []
        address = self.gateway(
            lambda call: (
                call.command == "POST" and not is_inference(call) and (paths.append(call.path) or Answer(200, b""))
            )
        )
        for path, flag in [
            ("/v2/repository/models/echo/unload", "--allow-reload"),
            ("/v2/repository/models/echo/load?x=1", "--allow-reload"),
            ("/v2//repository/./models/echo/%75nload/", "--allow-reload"),
            ("/v2/models/../repository/models/echo/load", "--allow-reload"),
            ("/v2/logging", "--allow-reload"),
            ("/v2/systemsharedmemory/unregister", "--allow-shared-memory"),
            ("/v2/cudasharedmemory/region/r/unregister", "--allow-shared-memory"),
        ]:
            with self.subTest(path):
                fixture = self.fixture(case(), {"name": "raw", "rest": {"method": "POST", "path": path}})
                flags = ("run", fixture, "--rest", address, *JSON_ONLY)
                self.assertEqual((self.ends(2, *flags, says=flag), paths), (["passed", "skipped"], []))
                self.ends(0, *flags, flag)
                self.assertEqual(paths.pop(), path)

    def test_the_same_holds_on_grpc(self):
        client = self.start()
        unload = {"name": "a", "grpc": {"method": "RepositoryModelUnload", "body": {"hex": "12046563686f"}}}
        self.ends(2, "run", self.fixture(unload), *self.server.flags, says="--allow-reload")
        self.assertEqual(client.infer("echo", X)[0], 200)
        self.ends(0, "run", self.fixture(unload), *self.server.flags, "--allow-reload")
        self.assertEqual(client.infer("echo", X)[0], 404)

    def test_reading_needs_no_leave(self):
        steps = [{"rest": {"method": "POST", "path": "/v2/repository/index"}}, {"rest": {"path": "/v2/models/stats"}}]
        self.ends(0, "run", self.fixture({"name": "a", "steps": steps}), *self.mock.flags)
