"""That reports hold no credentials, keep a server's text as text, and have commands that work."""

import base64
import html.parser
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from ci.fake_servers import Answer, http_server
from ci.processes import DEADLINE_SECONDS, OIPCHECK, conform_with_report, mock, oipcheck

MARKUP = "</pre></style><script>alert(1)</script><img src=x onerror=alert(1)>]]>&amp;"
SHELL_WORDS = "'\"$(touch hacked)`touch hacked`; touch hacked #"


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.ids, self.rows, self.text = set(), set(), set(), [[]], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links |= {value for name, value in attrs if name in ("href", "src")}
        self.ids |= {value for name, value in attrs if name == "id"}
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.rows[-1]:
            self.rows[-1][-1] += data


class ReportsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.mock = cls.enterClassContext(mock())

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def gateway(self, intercept):
        return self.enterContext(http_server(lambda call: intercept(call) or call.forward(self.mock.rest)))

    def reports(self, *arguments):
        """The text of each kind of report."""
        files = {kind: self.folder / f"report.{kind}" for kind in ("json", "junit", "html")}
        result = oipcheck(*arguments, *(word for kind, path in files.items() for word in (f"--{kind}", path)))
        self.assertEqual(result.returncode, 1, result.stdout + result.stderr)
        return {"terminal": result.stdout + result.stderr, **{kind: path.read_text() for kind, path in files.items()}}

    def shell(self, line):
        environment = {**os.environ, "PATH": f"{Path(OIPCHECK).parent}:{os.environ['PATH']}", "no_proxy": "*"}
        options = {"cwd": self.folder, "env": environment, "capture_output": True, "timeout": DEADLINE_SECONDS}
        return subprocess.run(["bash", "-c", line], check=False, **options)

    def test_credentials_are_masked_even_if_the_server_repeats_them(self):
        def tell_all(call):
            told = ", ".join(call.headers.get(name, "") for name in ("Authorization", "X-Api-Key", "Cookie"))
            if call.path == "/v2":
                return Answer(200, {"name": told, "version": "1", "extensions": []})
            return call.command == "POST" and Answer(500, {"error": f"failed for {told}"})

        address = self.gateway(tell_all)
        headers = ["--header", "X-Api-Key: k3y-starts/<ends>", "--header", "Cookie: session=c00kie-value"]
        for flags, secret in [
            ([f"http://me:hunter22@{address}"], base64.b64encode(b"me:hunter22").decode()),
            ([address, "--header", "Authorization: Bearer t0ken-" + "x" * 900], "t0ken"),
        ]:
            for command in (["conform", "--model", "echo", "--echo"], ["run", "fixtures/state"]):
                for kind, text in self.reports(*command, "--rest", *flags, *headers).items():
                    with self.subTest((command[0], secret, kind)):
                        self.assertRegex(text, r"failed for (Basic )?\*\*\*")
                        self.assertNotRegex(text, f"hunter22|k3y|ends(>|&gt;)|c00kie|{secret[:8]}")

    def test_a_servers_text_stays_text(self):
        def hostile(call):
            if call.path == "/v2":
                return Answer(200, {"name": "<script>\x1b[2J", "version": "1", "extensions": [MARKUP]})
            return call.command == "POST" and Answer(500, MARKUP.encode() + b"\x1b[2J\0\xff\n")

        reports = self.reports("conform", "--rest", self.gateway(hostile), "--model", "echo", "--echo")
        page = Page(reports["html"])
        self.assertEqual(page.tags & {"script", "img"}, set())
        for text in (
            reports["terminal"],
            page.text,
            ElementTree.fromstring(reports["junit"]).find(".//failure").text,
            "".join(
                finding["message"] for case in json.loads(reports["json"])["cases"] for finding in case["findings"]
            ),
        ):
            self.assertIn(MARKUP + r"\x1b[2J\x00\xff", text)
            self.assertNotIn("\x1b", text)

    def test_the_page_shows_rules_by_form_and_the_elements_that_differ(self):
        page = Page(self.reports("conform", "--fault", "echo.exact", "--wire", "rest-json,grpc-raw")["html"])
        self.assertIn(["Rule", "Level", "rest-json", "grpc-raw"], page.rows)
        self.assertEqual(page.rows[0], ["Element", "Expected", "Got"], "the page opens with the failures")
        self.assertIn(["echo.exact", "MUST", "failed", "failed"], page.rows)
        self.assertIn(["grpc.raw-input", "MUST", "", "passed"], page.rows)
        self.assertIn("#echo.exact", page.links)
        self.assertLessEqual(page.links, {f"#{name}" for name in page.ids}, "nothing comes from outside the page")

    def test_a_curl_line_sends_the_same_request(self):
        seen = []
        tensor = {"name": SHELL_WORDS, "datatype": "BYTES", "shape": [1]}

        def spoil_infer(call):
            if call.path.endswith("/models/add_sub"):
                return Answer(200, {"name": "add_sub", "platform": "", "inputs": [tensor], "outputs": []})
            if call.command != "POST":
                return None
            kept = ("Content-Type", "Inference-Header-Content-Length")
            seen.append((call.path, call.body, [call.headers[name] for name in kept]))
            return Answer(200, {"outputs": []})

        _, report = conform_with_report("--rest", self.gateway(spoil_infer), "--model", "add_sub")
        lines = {finding["curl"] for case in report["cases"] for finding in case["findings"] if "curl" in finding}
        lines = [line for line in lines if "/infer" in line and "@BODY" not in line]
        self.assertLessEqual({"curl", "printf"}, {line.split()[0] for line in lines})
        sent_by_oipcheck = seen.copy()
        for line in lines:
            seen.clear()
            self.assertIn(b"HTTP/1.1 200", self.shell(line).stdout, line)
            self.assertIn(seen[0], sent_by_oipcheck, line)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_rerun_line_runs_that_probe(self):
        _, report = conform_with_report("--fault", "infer.id-echo:cut-at-nul", "--wire", "grpc-raw")
        result = self.shell(next(case["rerun"] for case in report["cases"] if case["status"] == "failed"))
        self.assertTrue(result.stdout.endswith(b"0 passed, 1 failed, 0 skipped\n"), result)
