"""Text goes through a tokenizer in Python, a published ONNX encoder and pooling, as one ensemble of the mock."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from conformance.clients.runtimes_test import SAME_LIBRARY, RuntimeCase

MODEL = "Xenova/all-MiniLM-L6-v2"
REPOSITORY = Path(__file__).with_name("embedding_pipeline")
TEXTS = ["A cat sleeps on the sofa.", "The kitten naps on a couch, as it does every afternoon.", "Zölle steigen 🙂"]


def embed_in_plain_python(tokenizer_file, encoder_file):
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    encodings = tokenizer.encode_batch(TEXTS)
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (states,) = onnxruntime.InferenceSession(encoder_file).run(None, inputs)
    means = np.array([row[: kept.sum()].mean(axis=0) for row, kept in zip(states, mask, strict=True)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


class EmbeddingPipeline(RuntimeCase):
    def test_the_ensemble_equals_the_same_steps_in_plain_python(self):
        tokenizer_file, encoder_file = (hf_hub_download(MODEL, name) for name in ("tokenizer.json", "onnx/model.onnx"))
        repository = shutil.copytree(REPOSITORY, self.folder / "repository")
        for model in "encode", "embed":
            (repository / model / "1").mkdir()
        shutil.copy(tokenizer_file, repository / "tokenize/1/tokenizer.json")
        shutil.copy(encoder_file, repository / "encode/1/model.onnx")
        self.serve("--models", repository, "--python", sys.executable, *SAME_LIBRARY)

        got = self.infer("embed", TEXT=np.array([[text] for text in TEXTS], object))["EMBEDDING"]

        np.testing.assert_allclose(got, embed_in_plain_python(tokenizer_file, encoder_file), 0, 1e-6, strict=True)
        self.assertGreater(got[0] @ got[1], got[0] @ got[2] + 0.3, "the two texts about cats must lie closer")
