"""Measures a text. It completes its own configuration, counts its rows in a metric, and fails on some texts."""

import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        config.add_input({"name": "TEXT", "data_type": "TYPE_STRING", "dims": [1]})
        config.add_input({"name": "FACTOR", "data_type": "TYPE_INT32", "dims": [1], "optional": True})
        config.add_output({"name": "LENGTH", "data_type": "TYPE_INT32", "dims": [1]})
        config.add_output({"name": "VOWELS", "data_type": "TYPE_FP32", "dims": [3]})
        config.set_max_batch_size(4)
        config.set_dynamic_batching()
        return config

    def initialize(self, args):
        config = json.loads(args["model_config"])
        self.offset = float(config["parameters"]["offset"]["string_value"])
        self.dtype = pb_utils.triton_string_to_numpy(pb_utils.get_output_config_by_name(config, "VOWELS")["data_type"])
        self.family = pb_utils.MetricFamily("measured_rows", "Rows that were measured", pb_utils.MetricFamily.COUNTER)
        self.rows = self.family.Metric(labels={"model": args["model_name"]})
        pb_utils.Logger.log_info("ready to measure")

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        texts = pb_utils.get_input_tensor_by_name(request, "TEXT").as_numpy()[:, 0]
        if b"raise" in list(texts):
            raise ValueError("asked to raise")
        if b"" in list(texts):
            return pb_utils.InferenceResponse(error=pb_utils.TritonError("no text", pb_utils.TritonError.INVALID_ARG))
        lengths = np.array([[len(text) + json.loads(request.parameters()).get("more", 0)] for text in texts], np.int32)
        factor = pb_utils.get_input_tensor_by_name(request, "FACTOR")
        if factor is not None:
            lengths *= factor.as_numpy()
        vowels = np.array([[text.count(vowel) + self.offset for vowel in b"aeo"] for text in texts], self.dtype)
        self.rows.increment(len(texts))
        return pb_utils.InferenceResponse([pb_utils.Tensor("LENGTH", lengths), pb_utils.Tensor("VOWELS", vowels)])
