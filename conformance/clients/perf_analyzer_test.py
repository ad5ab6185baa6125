"""NVIDIA's load generator against the mock. PERF_ANALYZER is its command."""

import os
import re
import shlex
import subprocess
import unittest

from ci.processes import DEADLINE_SECONDS, mock

FEW_REQUESTS = "--request-count 40 --concurrency-range 2"


class PerfAnalyzer(unittest.TestCase):
    def test_it_measures_each_kind_of_model(self):
        repository = "conformance/servers/triton/model_repository"
        server = self.enterContext(mock("--models", repository, "--profile", "triton", "--shared-memory"))
        http, grpc = f"-i http -u {server.rest}", f"-i grpc -u {server.grpc}"
        for flags in [
            f"{http} -m adder -b 2",
            f"{grpc} -m adder --async",
            f"{http} -m adder --shared-memory system",
            f"{grpc} -m adder --shared-memory system",
            f"{grpc} -m accumulate --shape INPUT:4 --streaming --sequence-length 5",
            f"{grpc} -m unstack --shape INPUT:4 --streaming --async",
        ]:
            with self.subTest(flags):
                command = shlex.split(f"{os.environ['PERF_ANALYZER']} {flags} {FEW_REQUESTS}")
                result = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS, check=False)
                self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
                for count in ("Request count", "Successful request count"):
                    self.assertGreater(int(re.search(rf"{count}: (\d+)", result.stdout)[1]), 0, result.stdout)
