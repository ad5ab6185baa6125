"""Runs the examples of the README and the manual, as docs/architecture.md describes."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, OIPCHECK, ROOT, mock, oipcheck

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class DocsTest(unittest.TestCase):
    def check_transcript(self, transcript, folder, server):
        environment = {
            **os.environ,
            "CHECKOUT": str(ROOT),
            "BUILD": str(Path(OIPCHECK).parent.parent),
            "PATH": f"{Path(OIPCHECK).parent}:{os.environ['PATH']}",
        }
        self.assertTrue(transcript.startswith("$ "))
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
            on_free_ports = command.replace("127.0.0.1:8000", server.rest).replace("127.0.0.1:8001", server.grpc)
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", on_free_ports],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=DEADLINE_SECONDS,
                check=False,
            )
            pattern = ".*".join(re.escape(part) for part in shown.split("..."))
            if not re.fullmatch(pattern, result.stdout, re.DOTALL):
                self.assertEqual(result.stdout, shown, command)
            self.assertEqual(result.returncode, 0, command)

    def check_workflow(self, workflow, folder):
        (command,) = re.findall(r"run: oipcheck (.*)", workflow.replace("${{ matrix.shard }}", "2"))
        (folder / "cases").symlink_to(ROOT / "fixtures/state")
        self.assertEqual(oipcheck(*command.split(), cwd=folder).returncode, 0)

    def test_examples_print_what_the_pages_show(self):
        for page in PAGES:
            with self.subTest(page.name), mock() as server, tempfile.TemporaryDirectory() as parent:
                folder = Path(parent, "examples")
                folder.mkdir()
                unused = []
                for language, text in blocks_of(page):
                    if language == "console":
                        self.check_transcript(text, folder, server)
                        unused = [name for name in unused if name not in text]
                    elif text.startswith("# .github/"):
                        self.check_workflow(text, folder)
                    elif language == "sh":
                        for line in text.splitlines():
                            self.assertTrue(os.access(ROOT / line.split()[0], os.X_OK), line)
                    else:
                        name = re.match(r"# (\S+)\n", text)[1]
                        (folder / name).parent.mkdir(parents=True, exist_ok=True)
                        (folder / name).write_text(text, encoding="utf-8")
                        unused.append("cmake" if language == "cmake" else name)
                self.assertEqual(unused, [])

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_every_flag_is_in_the_manual(self):
        manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
        commands = re.findall(r"^  (\w+)  ", oipcheck("--help").stdout, re.MULTILINE)
        self.assertIn("run", commands)
        for command in commands:
            for flag in set(re.findall(r"--[a-z-]+", oipcheck(command, "--help").stdout)) - {"--help"}:
                self.assertIn(f"`{flag}", manual)
