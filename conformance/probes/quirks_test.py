"""That no quirk raises an alarm on its own, where no other can hide it. Too slow for ctest, so .ci/run has it."""

import unittest
from concurrent.futures import ThreadPoolExecutor

from conformance.probes.catalogue_test import check_quirks, listed


class QuirksTest(unittest.TestCase):
    def test_each_quirk_raises_nothing(self):
        with ThreadPoolExecutor(3) as pool:
            checks = {quirk: pool.submit(check_quirks, self, [quirk]) for quirk in listed("--quirks")}
        for quirk, check in checks.items():
            with self.subTest(quirk):
                check.result()
