"""Runs the examples of python.md. NUMPY_PYTHON must have the packages of ci/requirements/pytest.txt."""

import os
import tempfile
import unittest.mock
from pathlib import Path

from ci.processes import OIPCHECK, ROOT
from docs import docs_test

AS_IF_INSTALLED = {"OIPCHECK": OIPCHECK, "PYTHONPATH": str(ROOT / "python"), "PYTEST_PLUGINS": "oipcheck.pytest_plugin"}


class PythonPageTest(docs_test.TranscriptCase):
    def test_examples_print_what_the_page_shows(self):
        with (
            tempfile.TemporaryDirectory() as parent,
            docs_test.Servers() as servers,
            unittest.mock.patch.dict(os.environ, AS_IF_INSTALLED),
        ):
            folder = Path(parent, "examples")
            folder.mkdir()
            servers.start(folder)
            for language, text in docs_test.blocks_of(ROOT / "docs/python.md"):
                if language == "console":
                    self.check_transcript(text, folder, servers)
                else:
                    docs_test.write_example(text, folder)
