import numpy as np
import triton_python_backend_utils as pb_utils
from tokenizers import Tokenizer


class TritonPythonModel:
    def initialize(self, args):
        self.tokenizer = Tokenizer.from_file(f"{pb_utils.get_model_dir()}/tokenizer.json").compile()

    def execute(self, requests):
        return [self.tokenize(request.inputs()[0].as_numpy()) for request in requests]

    def tokenize(self, texts):
        encodings = self.tokenizer.encode_batch([text.decode() for text in texts[:, 0]])
        return pb_utils.InferenceResponse(
            [
                pb_utils.Tensor(name, np.array([getattr(encoding, name) for encoding in encodings], np.int64))
                for name in ("ids", "attention_mask", "type_ids")
            ]
        )
