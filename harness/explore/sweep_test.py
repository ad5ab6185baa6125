"""`explore` at its default budget, over faults and seeds. It takes minutes, so only ci/full runs it."""

from ci.processes import oipcheck
from harness.explore.explore_test import ExploreCase

# Each shows only on some inputs.
FAULTS = (
    "base64-strings",
    "binary-offsets",
    "bool-outputs",
    "bytewise-text",
    "empty-scalars",
    "fp16-json",
    "infer.id-echo:cut-at-nul",
    "joined-strings",
    "lone-output",
    "nan-outputs",
    "stale-padding",
    "storage-order",
    "tensor.int64-exact",
    "trailing-axis",
)


class Sweep(ExploreCase):
    def test_each_fault_is_found_and_shrunk(self):
        for fault in FAULTS:
            for seed in (1, 2, 3):
                with self.subTest(fault, seed=seed):
                    self.assert_shrunk(fault, seed, "--requests", "2000")

    def test_no_quirk_raises_an_alarm(self):
        for quirk in oipcheck("list", "--quirks").stdout.split():
            with self.subTest(quirk):
                result, _ = self.explore("--quirk", quirk, "--seed", "1", "--requests", "1000")
                self.assertEqual(result.returncode, 0, result.stdout)
