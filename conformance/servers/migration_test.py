"""Follows docs/migration-tutorial.md on a real MLServer and a real Triton. ci/interop names their Pythons."""

import os
import tempfile
from pathlib import Path

import joblib
import numpy as np

from ci.processes import ROOT, run_with_report
from conformance.servers.real_servers import started
from docs.docs_test import Servers, TranscriptCase, blocks_of, write_example

PAGE = ROOT / "docs/migration-tutorial.md"


class TwoServers(Servers):
    def __init__(self):
        super().__init__()
        self.addresses = {}

    def start_both(self, folder):
        old = started("mlserver", os.environ["MLSERVER_PYTHON"], ["--models", str(folder / "old")], ["digits"])
        models = ["digits_onnx", "slipped"]
        flags = [f"--model-repository={folder / 'new'}", *(f"--load-model={model}" for model in models)]
        new = started("triton", os.environ["TRITON_PYTHON"], flags, models)
        self.old, self.new = self.enter_context(old), self.enter_context(new)
        self.addresses = {"127.0.0.1:8080": self.old.rest, "127.0.0.1:8000": self.new.rest}

    def with_free_ports(self, text):
        for usual, free in self.addresses.items():
            text = text.replace(usual, free)
        return text


class Migration(TranscriptCase):
    def test_the_tutorial(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), "examples")
        servers = self.enterContext(TwoServers())
        for language, text in blocks_of(PAGE):
            if language == "yaml" and not servers.addresses:
                servers.start_both(folder)
            if language == "console":
                self.check_transcript(text, folder, servers)
            else:
                write_example(servers.with_free_ports(text), folder)
        self.assertLessEqual(sum(text.count("\n") for language, text in blocks_of(PAGE) if language == "yaml"), 15)

        # The rows that fail are those which the right model takes for one of the two digits.
        rows = np.loadtxt(folder / "digits.csv", delimiter=",", skiprows=1)
        labels = joblib.load(folder / "old/digits/model.joblib").predict(rows)
        _, report = run_with_report(folder / "release.yaml", *servers.new.flags, "--model-map", "digits_onnx=slipped")
        self.assertEqual(len(report["cases"]), 4)
        for case in report["cases"]:
            (errors,) = (each["errors"] for each in case["findings"] if each["errors"]["tensor"] == "label")
            self.assertEqual(errors["failing_rows"], np.flatnonzero(np.isin(labels, [3, 8])).tolist())
