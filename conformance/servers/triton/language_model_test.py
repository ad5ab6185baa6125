"""A real language model streams from one model.py, through Triton and through the mock."""

import json
import os
import sys
import tempfile
import unittest
from pathlib import Path

import sseclient
from huggingface_hub import hf_hub_download

from ci.processes import conform_with_report, mock, oipcheck, with_report
from conformance.servers.real_servers import started
from conformance.servers.triton.generate_test import send

REPOSITORY = Path(__file__).with_name("language_models")
MODEL = "distilgpt2"
PROMPTS = ["Monday, Tuesday, Wednesday,", "The capital of France is", "東京は日本の", 'She said: "', "1, 2, 3, 4,"]


class LanguageModel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            os.environ["DISTILGPT2_FOLDER"] = str(Path(hf_hub_download(f"distilbert/{MODEL}", name)).parent)
        flags = [f"--model-repository={REPOSITORY}", f"--load-model={MODEL}"]
        cls.triton = cls.enterClassContext(started("triton", flags=flags, models=[MODEL]))
        cls.ours = cls.enterClassContext(mock("--models", REPOSITORY, "--python", sys.executable))

    def fixture(self, expect):
        cases = []
        for number, text in enumerate(PROMPTS):
            request = {
                "model": MODEL,
                "inputs": [{"name": "text_input", "datatype": "BYTES", "shape": [1], "data": [text]}],
            }
            cases.append(
                {"name": f"events {number}", "generate": {"model": MODEL, "text_input": text}, "expect": expect}
            )
            cases.append({"name": f"grpc {number}", "stream": [{"infer": request, "expect": expect}]})
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "prompts.yaml"
        path.write_text(json.dumps({"cases": cases}))
        return path

    def test_diff_finds_no_difference(self):
        against = ("--against-rest", self.triton.rest, "--against-grpc", self.triton.grpc)
        result, report = with_report("diff", self.fixture({"count": [1, 16]}), *self.ours.flags, *against)
        self.assertEqual([case["status"] for case in report["cases"]], ["passed"] * 15, result.stdout)

    def test_a_snapshot_from_the_mock_holds_on_triton(self):
        path = self.fixture({"text": {"snapshot": True}, "next_within": "10s"})
        self.assertEqual(oipcheck("run", path, *self.ours.flags, "--update").returncode, 0)
        self.assertEqual(oipcheck("run", path, *self.triton.flags).returncode, 0)

    def test_an_outside_client_reads_the_mocks_events(self):
        body = {"text_input": PROMPTS[0], "max_tokens": 3}
        reply = send(self.ours, "POST", f"/v2/models/{MODEL}/generate_stream", body)
        texts = [json.loads(event.data)["text_output"] for event in sseclient.SSEClient(reply).events()]
        self.assertEqual(texts, [" Thursday", ",", " Friday"])

    def test_conform_checks_each_rule_of_a_stream(self):
        sample = ("--sample", self.fixture({}))
        result, report = conform_with_report(*self.triton.flags, "--model", MODEL, *sample, "--filter", "*/generate.*")
        verdicts = {
            rule["id"]: set(rule["wires"].values()) for rule in report["rules"] if rule["id"].startswith("generate")
        }
        self.assertEqual(verdicts.pop("generate.error-status"), {"failed"}, result.stdout)
        verdicts.pop("generate.agrees-with-infer", None)
        self.assertEqual(list(verdicts.values()), [{"passed"}] * 8, result.stdout)
