"""The scikit-learn models that MLServer and KServe serve. Each is trained at start-up, from a fixed seed."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

FEATURES = 4
CLASSES = 3


def classifier() -> LogisticRegression:
    rows, labels = make_classification(n_features=FEATURES, n_classes=CLASSES, n_clusters_per_class=1, random_state=0)
    return LogisticRegression().fit(rows, labels)


def pooling_regressor() -> Pipeline:
    """Takes rows of any length, since its first step is their mean."""
    rows = np.random.default_rng(0).random((100, FEATURES))
    mean = FunctionTransformer(np.mean, kw_args={"axis": 1, "keepdims": True})
    return make_pipeline(mean, LinearRegression()).fit(rows, rows.max(axis=1))
