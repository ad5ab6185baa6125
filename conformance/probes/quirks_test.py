"""That no quirk raises an alarm on its own, where no other can hide it. Too slow for ctest, so .ci/run has it."""

import unittest

from conformance.probes.catalogue_test import check_quirks, listed


class QuirksTest(unittest.TestCase):
    def test_each_quirk_raises_nothing(self):
        for quirk in listed("--quirks"):
            with self.subTest(quirk):
                check_quirks(self, [quirk])
