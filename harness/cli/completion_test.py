"""Shell completion. A shell that this machine lacks is skipped; ci/full installs all three."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

from ci.processes import DEADLINE_SECONDS, OIPCHECK, oipcheck
from mocks.base_test import MockCase

# What is typed before the tab, and the line after it.
COMPLETED = {
    "oipcheck confo": "oipcheck conform",
    "oipcheck run --known-f": "oipcheck run --known-failures",
    "oipcheck run --wire grpc-t": "oipcheck run --wire grpc-typed",
    "oipcheck run --strict my_c": "oipcheck run --strict my_cases.yaml",
    "oipcheck mock --models my_c": "oipcheck mock --models my_cases.yaml",
}


def offers(*words):
    return oipcheck("--complete", *words).stdout.split()


class Offers(MockCase):
    def test_commands_flags_and_choices(self):
        self.assertEqual(offers("li"), ["list", "lint"])
        self.assertEqual(offers("--"), ["--help", "--version"])
        self.assertEqual(offers("mock", "--tls-c"), ["--tls-cert", "--tls-client-ca"])
        self.assertEqual(offers("run", "a.yaml", "--wire", "rest"), ["rest-json", "rest-binary"])
        self.assertEqual(offers("completion", ""), ["bash", "fish", "zsh"])
        self.assertEqual(offers("mock", "--fault", ""), oipcheck("list", "--faults").stdout.split())

    def test_where_a_file_belongs_there_is_no_offer(self):
        for words in (["run", ""], ["run", "--json", ""], ["run", "--strict", ""], ["unknown", "--"], []):
            self.assertEqual(offers(*words), [], words)


class Shells(MockCase):
    def setUp(self):
        super().setUp()
        self.write("my_cases.yaml", "")
        self.environment = {
            "PATH": f"{Path(OIPCHECK).parent}:{os.environ['PATH']}",
            "HOME": self.folder,
            "TERM": "dumb",
        }

    def need(self, shell):
        if not shutil.which(shell):
            self.skipTest(f"there is no {shell}")

    def check_at_a_terminal(self, shell, setup):
        """After the tab, control-A goes back to the line's start, to make a command that prints the line."""
        self.need(shell[0])
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        with subprocess.Popen(
            shell, **streams, cwd=self.folder, env=self.environment, start_new_session=True
        ) as process:
            os.close(theirs)
            try:
                os.write(ours, f"{setup}; PS1=\"rea\"'dy> '\n".encode())
                self.read_until(ours, "ready> ")
                for typed, line in COMPLETED.items():
                    os.write(ours, f"{typed}\t\x01echo got$?:\n".encode())
                    shown = self.read_until(ours, r"(?s)got\d+:([^\r]*)\r.*ready> ")
                    self.assertEqual(shown[1], line)
            finally:
                process.kill()

    def read_until(self, terminal, pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            self.assertTrue(select.select([terminal], [], [], DEADLINE_SECONDS)[0], text)
            text += os.read(terminal, 4096).decode()
        return found

    def test_bash(self):
        self.check_at_a_terminal(["bash", "--norc", "-i"], "source <(oipcheck completion bash)")

    def test_zsh(self):
        self.write("functions/_oipcheck", oipcheck("completion", "zsh").stdout)
        start = "bindkey -e; autoload compinit; compinit -u -D"
        for setup in (f"{start}; source <(oipcheck completion zsh)", f"fpath+=~/functions; {start}"):
            self.check_at_a_terminal(["zsh", "-f", "-i"], setup)

    def test_fish(self):
        self.need("fish")
        for typed, line in COMPLETED.items():
            script = f"oipcheck completion fish | source; complete --do-complete '{typed}'"
            shown = subprocess.check_output(["fish", "-c", script], cwd=self.folder, env=self.environment, text=True)
            self.assertEqual(shown.split(), line.split()[-1:])
