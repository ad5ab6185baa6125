"""That the files of every released format still open, unchanged, and mean what they meant.

The folder of each format has fixtures and known failures as its users wrote them, and failures as its release saved
them. Never edit those files.
"""

import unittest
from pathlib import Path

from ci.processes import mock, run_with_report

FORMAT_1 = Path(__file__).with_name("format-1")
# Each folder of saved failures has the name of the mock's fault that made them.
SAVED = sorted((FORMAT_1 / "saved").iterdir())


def statuses(*arguments):
    result, report = run_with_report(*arguments)
    return result.returncode, {case["status"] for case in report["cases"]}


class Format1(unittest.TestCase):
    def test_fixtures_and_known_failures(self):
        known = ("--known-failures", FORMAT_1 / "known_failures.yaml")
        self.assertEqual(statuses(FORMAT_1 / "fixtures", *known), (0, {"passed", "known-failure"}))

    def test_a_saved_failure_fails_with_its_fault_and_passes_without(self):
        self.assertGreater(len(SAVED), 4)
        for folder in SAVED:
            with self.subTest(folder.name):
                self.assertEqual(statuses(folder), (0, {"passed"}))
                self.assertEqual(statuses(folder, "--fault", folder.name), (1, {"failed"}))

    def test_a_saved_failure_replays(self):
        folder = FORMAT_1 / "saved/storage-order"
        with mock("--replay", folder) as server:
            self.assertEqual(statuses(folder, *server.flags), (1, {"failed"}))
