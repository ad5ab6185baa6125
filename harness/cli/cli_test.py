"""The command line against the embedded mock: output, reports and exit statuses."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from ci.processes import DEADLINE_SECONDS, OIPCHECK, ROOT, oipcheck, run_with_report

WIRES = ["direct", "rest-json", "rest-binary", "grpc-typed", "grpc-raw"]

# On five forms: 5 pass, 5 fail, and 3 pass while 2 are skipped.
MIXED = """\
cases:
  - name: right
    infer: {model: echo, inputs: [&x {name: x, datatype: INT8, shape: [2], data: [1, 2]}]}
    expect: {outputs: [*x]}
  - name: wrong
    infer: {model: echo, inputs: [*x]}
    expect:
      outputs: [{<<: *x, data: [1, 3]}]
  - name: narrow
    infer: {model: echo, inputs: [{<<: *x, datatype: BF16}]}
"""


class CliTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "suite")
        self.folder.mkdir()
        self.write("mixed.yaml", MIXED)

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def call(self, *arguments):
        return oipcheck(*arguments, cwd=self.folder)

    def test_the_built_in_fixtures_pass_on_every_form(self):
        result, report = run_with_report(cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stdout)
        passed = {(case["id"].split("/")[0], case["wire"]) for case in report["cases"] if case["status"] == "passed"}
        self.assertLessEqual({(f, w) for f in ("batching", "dtypes", "memory", "state") for w in WIRES}, passed)
        self.assertEqual(self.call("list").stdout, oipcheck("list", "fixtures").stdout)

    def test_one_changed_byte_fails_in_each_family(self):
        for file, old, new, case, element in [
            ("batching/split.yaml", "[6, 7, 16, 17]", "[6, 7, 16, 18]", "*its-own-rows*", "[1,1]  expected 18 ("),
            ("state/sequences.yaml", "data: [98]", "data: [99]", "*step-to-step[7]*", "[0,0]  expected 99 ("),
            ("dtypes/integers.yaml", "0080 ffff 0201 ff7f", "0080 ffff 0301 ff7f", "*[INT16]*", "[2]  expected 259 ("),
            (
                "memory/routes.yaml",
                "0100 0200 0300",
                "0100 0201 0300",
                "*outputs[gpu,cpu,ample]*",
                "[0,1]  expected 258 (",
            ),
            ("wire/mock_replies.yaml", "3204 03000000", "3204 04000000", "*[raw]*", "differs from byte 26"),
        ]:
            with self.subTest(file):
                text = (ROOT / "fixtures" / file).read_text(encoding="utf-8")
                self.write("changed.yaml", text.replace(old, new))
                result, report = run_with_report("changed.yaml", "--filter", case, cwd=self.folder)
                self.assertEqual((result.returncode, report["summary"]["passed"]), (1, 0))
                self.assertEqual(result.stdout.count(element), len(report["cases"]))

    def test_a_failure_explains_itself(self):
        result = self.call("run", "mixed.yaml", "--wire", "grpc-typed")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(
            result.stdout,
            "FAIL suite/mixed/wrong/grpc-typed      mixed.yaml:8:17\n"
            "  x  INT8 [2]: 1 of 2 elements differs\n"
            "     [1]  expected 3 (03)  got 2 (02)\n"
            "     largest error 1, mean error 0.5\n"
            "     the smallest tolerance that would pass is abs: 1, or an added share: 0.5\n"
            "  rerun: oipcheck run mixed.yaml --filter '*wrong/grpc-typed'\n"
            "\n"
            "skipped:\n"
            "     1  grpc-typed cannot carry BF16\n"
            "1 passed, 1 failed, 1 skipped\n",
        )

    def test_a_large_request_is_shown_with_its_whole_size(self):
        x = "{name: x, datatype: INT8, shape: [3000000], generate: {seed: 1}}"
        self.write("big.yaml", f"cases: [{{name: a, infer: {{model: echo, inputs: [{x}]}}, expect: {{error: true}}}}]")
        _, report = run_with_report("big.yaml", "--wire", "rest-binary,grpc-raw", cwd=self.folder)
        rest, grpc = (case["findings"][0]["request"][-1] for case in report["cases"])
        self.assertIn("3000000 bytes of binary data", rest)
        self.assertRegex(grpc, r"30000\d\d bytes")

    def test_a_lost_request_is_not_hidden_by_sending_it_again(self):
        step = {"infer": {"model": "echo", "inputs": [{"name": "x", "datatype": "INT8", "shape": [1], "data": [1]}]}}
        self.write("long.yaml", f"cases: [{{name: a, wires: [rest-json], steps: {[step] * 30}}}]")
        # Several, since one that follows a pause is excused.
        result = self.call("run", "long.yaml", "--fault", "reset@5", "--fault", "reset@15", "--fault", "reset@25")
        self.assertRegex(result.stdout, r"(?s)FAIL suite/long/a/.*dropped")

    def test_the_rerun_line_survives_a_shell(self):
        for name in ["it's $(a) `b` é.yml", "-dash.yaml", "tab\t'\\.yaml"]:
            shutil.copy(self.folder / "mixed.yaml", self.folder / name)
            first = self.call("run", "--wire", "direct", "--", name)
            command = re.search(r"rerun: oipcheck (.*)", first.stdout)[1]
            again = subprocess.run(
                ["bash", "-c", f'"$0" {command}', OIPCHECK],
                cwd=self.folder,
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(again.stdout.splitlines()[-1:], ["0 passed, 1 failed, 0 skipped"], command)

    def test_ids_do_not_depend_on_how_the_file_is_named(self):
        expected = "".join(f"suite/mixed/{case}/{wire}\n" for case in ("right", "wrong", "narrow") for wire in WIRES)
        for paths in (["mixed.yaml"], ["."], ["../suite/./mixed.yaml"], [self.folder, "mixed.yaml"]):
            self.assertEqual(self.call("list", *paths).stdout, expected)

    def test_shards_lose_and_repeat_no_case(self):
        every = self.call("list", ".").stdout.split()
        for count in (1, 2, 4):
            ran = []
            for index in range(1, count + 1):
                shard = ("--shard", f"{index}/{count}")
                result, report = run_with_report(".", *shard, "--skip-exit-code", "0", cwd=self.folder)
                ids = [case["id"] for case in report["cases"]]
                self.assertEqual(result.returncode, any("/wrong/" in each for each in ids))
                self.assertEqual(self.call("list", ".", *shard).stdout.split(), ids)
                self.assertIn(len(ids) / len(WIRES) - 3 // count, (0, 1))
                ran += ids
            self.assertCountEqual(ran, every)

    def test_a_file_as_people_save_it(self):
        def verdicts(path):
            return [case["status"] for case in run_with_report(path, cwd=self.folder)[1]["cases"]]

        text = "\ufeff---\r\n" + MIXED.replace("\n", "\r\n").replace("INT8", "TYPE_INT8").replace("BF16", "bfloat16")
        (self.folder / "mes données").mkdir()
        self.write("mes données/例 1.yml", text)
        self.assertEqual(verdicts("mes données"), verdicts("mixed.yaml"))

    def test_help_has_an_example_for_each_command(self):
        commands = re.findall(r"^  (\w+)  ", self.call("--help").stdout, re.MULTILINE)
        self.assertEqual(len(commands), 10)
        for command in commands:
            options, example = self.call(command, "--help").stdout.split(f"Example: oipcheck {command} ")
            for flag in re.findall(r"--[a-z-]+", example):
                self.assertRegex(options, rf"{flag}\s")

    def test_version_says_which_parts_are_present(self):
        self.assertRegex(self.call("--version").stdout, r"^oipcheck \d+\.\d+\.\d+\n(.*\n)*backend host: yes")
        alone = shutil.copy(OIPCHECK, self.folder)
        shown = subprocess.run([alone, "--version"], capture_output=True, text=True, check=True).stdout
        self.assertRegex(shown, r"backend host: no \(.*libtritonserver.so is missing\)")

    def test_json_and_junit_reports(self):
        self.call("run", ".", "--json", "new/report.json", "--junit", "report.xml")
        report = json.loads((self.folder / "new/report.json").read_text())
        self.assertEqual(report["summary"], {"passed": 8, "failed": 5, "skipped": 2, "warned": 0, "known_failures": 0})
        wrong = report["cases"][5]
        self.assertEqual(
            (wrong["id"], wrong["wire"], wrong["status"]), ("suite/mixed/wrong/direct", "direct", "failed")
        )
        self.assertIn("[1]  expected 3", wrong["findings"][0]["message"])
        suite = ElementTree.parse(self.folder / "report.xml").find("testsuite")
        self.assertEqual([suite.get(key) for key in ("tests", "failures", "errors", "skipped")], ["15", "5", "0", "2"])
        self.assertEqual([len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "skipped")], [5, 2])

    def test_a_run_that_cannot_start_leaves_no_earlier_report(self):
        self.call("run", "mixed.yaml", "--filter", "*right*", "--junit", "report.xml")
        self.assertEqual(self.call("run", "absent.yaml", "--junit", "report.xml").returncode, 2)
        self.assertEqual(ElementTree.parse(self.folder / "report.xml").getroot().get("errors"), "1")

    def test_bad_flags_and_empty_runs_exit_with_2(self):
        for arguments in [
            [],
            ["fly"],
            ["run", "--wire", "pigeon"],
            ["run", "--timeout", "nan"],
            ["run", "--rest", "ftp://127.0.0.1"],
            ["run", "--grpc", "http://127.0.0.1:1"],
            ["run", "--model-map", "a=b"],
            ["run", "absent.yaml"],
            ["run", "mixed.yaml", "--json", "mixed.yaml/report.json"],
            ["run", "mixed.yaml", "--known-failures", "mixed.yaml"],
            ["run", "mixed.yaml", "--filter", "nothing", "--skip-exit-code", "0"],
            ["run", "mixed.yaml", "--filter", "*narrow/rest-json"],
            ["mock", "--models", "mixed.yaml"],
        ]:
            with self.subTest(arguments):
                result = self.call(*arguments)
                self.assertEqual(result.returncode, 2)
                self.assertNotEqual(result.stderr, "")

    def test_skip_exit_code_applies_only_when_all_is_skipped(self):
        for pattern, status in [("*narrow/rest-json", 77), ("*narrow*", 0)]:
            self.assertEqual(self.call("run", ".", "--filter", pattern, "--skip-exit-code", "77").returncode, status)

    def test_lint(self):
        self.assertEqual(self.call("lint", ".").stdout, "no errors in 1 file with 3 cases\n")
        self.write("bad.yaml", "cases:\n  - name: a\n    infre: {}\n")
        for command in ("lint", "run", "list"):
            result = self.call(command, "mixed.yaml", "bad.yaml")
            expected = "bad.yaml:3:5: error: unknown key 'infre' in a case; did you mean 'infer'?\n1 error\n"
            self.assertEqual((result.returncode, result.stdout, result.stderr), (2, "", expected))

    def test_known_failures(self):
        for entries, status, known, failed in [
            ("{pattern: '*/wrong/*', reason: r}", 0, 5, 0),
            ("{pattern: '*/wrong/*', reason: r, contains: expected 3}", 0, 5, 0),
            ("{pattern: '*/wrong/*', reason: r, contains: another fault}", 1, 0, 5),
            ("{pattern: '*/wrong/*', reason: r}, {pattern: '*/right/direct', reason: passes}", 1, 5, 1),
            ("{pattern: '*/wrong/*', reason: r}, {pattern: '*/gone/*', reason: matches nothing}", 1, 5, 1),
            ("{pattern: '*/wrong/*', reason: r}, {pattern: '*/narrow/*', reason: filtered out}", 0, 5, 0),
        ]:
            with self.subTest(entries):
                self.write("known.txt", f"known_failures: [{entries}]")
                result, report = run_with_report(
                    ".", "--known-failures", "known.txt", "--filter", "*right*", "--filter", "*wrong*", cwd=self.folder
                )
                summary = report["summary"]
                self.assertEqual(
                    (result.returncode, summary["known_failures"], summary["failed"]), (status, known, failed)
                )

    def test_cuda_with_no_gpu(self):
        def run_on(device):
            command = [OIPCHECK, "run", "--filter", "memory/staging/*/direct", "--device", device]
            hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
            return subprocess.run(command, env=hidden, capture_output=True, text=True, check=False)

        for device, status in [("cuda", 3), ("auto", 0)]:
            result = run_on(device)
            self.assertEqual(result.returncode, status)
            self.assertIn("no GPU", result.stderr)

    def on_a_terminal(self, **variables):
        ours, theirs = pty.openpty()
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
        with subprocess.Popen([OIPCHECK, "run", self.folder], stdout=theirs, env=environment) as process:
            os.close(theirs)
            output = b""
            with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
                while chunk := terminal.read(4096):
                    output += chunk
            process.wait(DEADLINE_SECONDS)
        return output

    def test_colour_and_progress_only_on_a_terminal(self):
        coloured = self.on_a_terminal()
        self.assertIn(b"\x1b[1;31mFAIL", coloured)
        self.assertIn(b"\r[1/15]", coloured)
        self.assertNotIn(b"\x1b[1;31m", self.on_a_terminal(NO_COLOR="1"))
        self.assertNotRegex(self.call("run", ".").stdout, r"\x1b|\[1/15\]")
