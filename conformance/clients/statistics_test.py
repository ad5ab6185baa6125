"""NumPy says what the figures of a failure are, and whether two tensors are close."""

import itertools
import json
import tempfile
import unittest
from pathlib import Path

import numpy as np

from ci.processes import run_with_report

SHAPES = [(7,), (3, 5), (2, 3, 700), (1500, 2), (2, 2049), (1100, 1001)]


def row_cosines(wanted, got):
    return (wanted * got).sum(-1) / np.linalg.norm(wanted, axis=-1) / np.linalg.norm(got, axis=-1)


class Statistics(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.pairs = []
        for seed, (dtype, shape) in enumerate(itertools.product(["f2", "f4", "f8"], SHAPES)):
            random = np.random.default_rng(seed)
            wanted = random.normal(size=shape).astype(dtype)
            got = (wanted + random.normal(size=shape) * 10.0 ** random.integers(-4, 0, shape)).astype(dtype)
            np.savez(self.folder / f"wanted{seed}.npz", x=wanted)
            np.savez(self.folder / f"got{seed}.npz", x=got)
            self.pairs.append((wanted, got))

    def judge(self, trials):
        """A trial is the number of a pair and a tolerance. Returns the figures of each, or None where it passes."""
        cases = [
            {
                "name": f"trial {number}",
                "infer": {"model": "echo", "inputs": f"got{pair}.npz"},
                "expect": {"outputs": f"wanted{pair}.npz", "tolerance": tolerance},
            }
            for number, (pair, tolerance) in enumerate(trials)
        ]
        (self.folder / "cases.yaml").write_text(json.dumps({"cases": cases}))
        _, report = run_with_report(self.folder / "cases.yaml", "--wire", "direct")
        self.assertEqual(len(report["cases"]), len(trials))
        return [case["findings"][0]["errors"] if case["findings"] else None for case in report["cases"]]

    def test_the_figures(self):
        figures = self.judge([(pair, {"abs": 1e-3, "rel": 1e-3}) for pair in range(len(self.pairs))])
        for (narrow_wanted, narrow_got), errors in zip(self.pairs, figures, strict=True):
            wanted, got = narrow_wanted.astype("f8"), narrow_got.astype("f8")
            error = np.abs(got - wanted)
            is_beyond = ~np.isclose(got, wanted, rtol=1e-3, atol=1e-3)
            with self.subTest(dtype=narrow_got.dtype, shape=got.shape):
                self.assertEqual(errors["differing"], is_beyond.sum())
                self.assertEqual(errors["failing_rows"], sorted(set(np.nonzero(is_beyond)[0])))
                for name, value in {
                    "max_error": error.max(),
                    "mean_error": error.mean(),
                    "max_relative_error": (error / np.abs(wanted)).max(),
                    "cosine": row_cosines(wanted.ravel(), got.ravel()),
                    "min_row_cosine": row_cosines(wanted, got).min(),
                }.items():
                    np.testing.assert_allclose(errors[name], value, rtol=1e-12, err_msg=name)
                order = np.argsort(-np.where(is_beyond, error, 0), axis=None, kind="stable")[: min(8, is_beyond.sum())]
                worst = np.transpose(np.unravel_index(order, got.shape)).tolist()
                self.assertEqual([json.loads(each["index"]) for each in errors["worst"]], worst)
                if narrow_got.dtype == "f4":
                    ulps = np.testing.assert_array_max_ulp(narrow_wanted, narrow_got, 2**32).max()
                    np.testing.assert_allclose(errors["max_ulp"], ulps, rtol=1e-6)

    def test_each_smallest_tolerance_passes_and_a_tighter_one_fails(self):
        figures = self.judge([(pair, {}) for pair in range(len(self.pairs))])
        offered = [(pair, *each) for pair, errors in enumerate(figures) for each in errors["would_pass"].items()]
        offered = [(pair, key, value) for pair, key, value in offered if value < 2**63]
        self.assertEqual({key for _, key, _ in offered}, {"abs", "rel", "ulp", "cosine", "share"})

        def tighter(key, value):
            if key == "ulp":
                return value - 1
            return 1 - (1 - value) * 0.98 if key in ("cosine", "share") else value * 0.98

        self.assertEqual(self.judge([(pair, {key: value}) for pair, key, value in offered]), [None] * len(offered))
        self.assertNotIn(None, self.judge([(pair, {key: tighter(key, value)}) for pair, key, value in offered]))

    def test_the_rows_that_keep_their_best_and_their_direction(self):
        wide = [pair for pair, (wanted, _) in enumerate(self.pairs) if wanted.dtype != "f2" and wanted.ndim == 2]
        tolerance = {"top_k": 2, "cosine": 0.9999}
        for pair, errors in zip(wide, self.judge([(pair, tolerance) for pair in wide]), strict=True):
            wanted, got = (each.astype("f8") for each in self.pairs[pair])
            has_other_best = (np.argsort(-wanted)[:, :2] != np.argsort(-got)[:, :2]).any(-1)
            failing = np.nonzero(has_other_best | (row_cosines(wanted, got) < 0.9999))[0].tolist()
            self.assertEqual(errors["failing_rows"] if errors else [], failing)
