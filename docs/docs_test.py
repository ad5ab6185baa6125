"""Runs the examples of the README and the manual, as CONTRIBUTING.md describes."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
import unittest.mock
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, NUMPY_PYTHON, OIPCHECK, ROOT, has_numpy, mock, oipcheck, serving
from docs import flags_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES_WITHOUT_EXAMPLES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
PAGES_THAT_NEED_REAL_SERVERS = ["migration-tutorial.md"]  # ci/interop runs these.
PAGES_THAT_NEED_PYTEST = ["python.md"]  # ci/interop runs these too.
PAGES_THAT_RUN_ONNX = ["tutorial.md"]
PAGES_THAT_RUN_PYTHON = ["repositories.md", "repository-tutorial.md"]
PAGES_THAT_RUN_NVCC = ["cuda-tutorial.md"]
PATH = f"{Path(OIPCHECK).parent}:{Path(NUMPY_PYTHON).parent}:{os.environ['PATH']}"
USUAL_REST = "127.0.0.1:8000"
USUAL_GRPC = "127.0.0.1:8001"
PROXY_REST = "127.0.0.1:9000"


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def is_named(file, transcript):
    """A file counts as used if a command names it, or the top folder that holds it."""
    return Path(file).parts[0] in transcript


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Servers(contextlib.ExitStack):
    """The mocks of one page, on free ports. The latest stands in for the server at the usual addresses."""

    proxy = None

    def start_proxy(self, folder, *flags):
        with contextlib.chdir(folder):
            self.proxy = self.enter_context(serving(OIPCHECK, "record", *flags, "--rest-port", "0", "--grpc-port", "0"))

    def stop_proxy(self):
        """Returns what it has printed."""
        self.proxy.process.terminate()
        self.proxy.process.wait(DEADLINE_SECONDS)
        return self.proxy.diagnostics()

    def start(self, folder, *flags):
        with contextlib.chdir(folder), unittest.mock.patch.dict(os.environ, PATH=PATH):
            self.latest = self.enter_context(mock(*flags))

    def with_free_ports(self, text):
        if self.proxy:
            text = text.replace(PROXY_REST, self.proxy.rest)
        return text.replace(USUAL_REST, self.latest.rest).replace(USUAL_GRPC, self.latest.grpc)


def write_example(text, folder):
    """A block that starts with a comment is the file of that name."""
    name = re.match(r"# (\S+)\n", text)[1]
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return name


class TranscriptCase(unittest.TestCase):
    def check_transcript(self, transcript, folder, servers):
        environment = {
            **os.environ,
            "CHECKOUT": str(ROOT),
            "BUILD": str(Path(OIPCHECK).parent.parent),
            "PATH": PATH,
        }
        self.assertTrue(transcript.startswith("$ "))
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
            if in_background := re.fullmatch(r"oipcheck mock (.*) &", command):
                servers.start(folder, *shlex.split(in_background[1]))
                self.assertEqual(shown, f"ready rest=http://{USUAL_REST} grpc={USUAL_GRPC}\n")
                continue
            if in_background := re.fullmatch(r"oipcheck record (.*) --rest-port 9000 --grpc-port 9001 &", command):
                servers.start_proxy(folder, *shlex.split(servers.with_free_ports(in_background[1])))
                continue
            if command == "kill %1; wait":
                self.assertEqual(servers.stop_proxy(), shown)
                continue
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", servers.with_free_ports(command)],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=DEADLINE_SECONDS,
                check=False,
            )
            pattern = ".*".join(re.escape(part) for part in servers.with_free_ports(shown).split("..."))
            if not re.fullmatch(pattern, result.stdout, re.DOTALL):
                self.assertEqual(result.stdout, shown, command)
            self.assertEqual(result.returncode, 0, command)


class DocsTest(TranscriptCase):
    def check_workflow(self, workflow, folder):
        (command,) = re.findall(r"run: oipcheck (.*)", workflow.replace("${{ matrix.shard }}", "2"))
        (folder / "cases").symlink_to(ROOT / "fixtures/state")
        self.assertEqual(oipcheck(*command.split(), cwd=folder).returncode, 0)

    def test_examples_print_what_the_pages_show(self):
        for page in PAGES:
            if page.name in PAGES_THAT_NEED_REAL_SERVERS + PAGES_THAT_NEED_PYTEST:
                continue
            with self.subTest(page.name), tempfile.TemporaryDirectory() as parent, Servers() as servers:
                if page.name in PAGES_THAT_RUN_ONNX and "ONNX Runtime: yes" not in oipcheck("--version").stdout:
                    self.skipTest("this oipcheck has no ONNX Runtime")
                if page.name in PAGES_THAT_RUN_PYTHON and not has_numpy():
                    self.skipTest("this Python has no NumPy")
                if page.name in PAGES_THAT_RUN_NVCC and not shutil.which("nvcc"):
                    self.skipTest("there is no nvcc on the PATH")
                folder = Path(parent, "examples")
                folder.mkdir()
                servers.start(folder)
                unused = []
                for language, text in blocks_of(page):
                    if language == "console":
                        self.check_transcript(text, folder, servers)
                        unused = [name for name in unused if not is_named(name, text)]
                    elif text.startswith("# .github/"):
                        self.check_workflow(text, folder)
                    elif language == "sh":
                        for line in re.findall(r"^(?!pip install dist/).+", text, re.MULTILINE):
                            self.assertTrue(os.access(ROOT / line.split()[0], os.X_OK), line)
                    else:
                        name = write_example(text, folder)
                        unused.append("cmake" if language == "cmake" else name)
                self.assertEqual(unused, [])

    def test_links_lead_somewhere(self):
        for page in PAGES + PAGES_WITHOUT_EXAMPLES:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_the_flag_tables_are_current(self):
        if not flags_page.has_known_layout():
            self.skipTest("this version of CLI11 lays out its help in another way")
        self.assertEqual(flags_page.refresh_page(write=False), "", "run python3 -m docs.flags_page")

    def test_every_flag_is_in_the_tables(self):
        """This reads the help more loosely than the page's script, so it notices a flag that the script drops."""
        page = (ROOT / "docs/flags.md").read_text(encoding="utf-8")
        listed = set(re.findall(r"^\| `(?:-\w, )?(--[a-z-]+)", page, re.MULTILINE))
        commands = re.findall(r"^  (\w+)  ", oipcheck("--help").stdout, re.MULTILINE)
        self.assertIn("run", commands)
        for command in commands:
            flags = set(re.findall(r"--[a-z-]+", oipcheck(command, "--help").stdout))
            self.assertEqual(flags - listed, {"--help"}, command)
