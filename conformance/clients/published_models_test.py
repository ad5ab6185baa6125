"""As runtimes_test, on models that are downloaded from Hugging Face."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from conformance.clients.runtimes_test import RuntimeCase


class PublishedModels(RuntimeCase):
    def test_a_sentence_encoder(self):
        batches = [np.random.default_rng(1).integers(1000, 20000, shape) for shape in [(1, 5), (4, 32)]]
        self.assert_computes_as_the_package(
            Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
            [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0} for ids in batches],
        )

    def test_the_tokenizer_of_t5(self):
        path = hf_hub_download("google-t5/t5-small", "spiece.model")
        self.serve("--models", path)
        self.assertEqual(self.assert_tokenizes_as_the_package(path)[0], "Hello, world!")
