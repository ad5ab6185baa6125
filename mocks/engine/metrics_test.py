"""/metrics, and the response cache, which shows only there and in the statistics."""

import re
import socket
import urllib.request

from ci.processes import LOOPBACK
from mocks.base_test import MockCase, tensor

MODELS = """
models:
  - {name: cached, backend: echo, max_batch_size: 4, response_cache: {enable: true}}
  - {name: broken, backend: stub}
stubs:
  - {model: broken, respond: {error: {class: internal, message: always}}}
"""


class Metrics(MockCase):
    def read(self, address, model):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}/metrics") as reply:
            self.assertEqual(reply.headers.get_content_type(), "text/plain")
            lines = re.findall(rf'^(\w+){{model="{model}"(.*),version="1"}} (\S+)$', reply.read().decode(), re.M)
        return {name + labels: float(value) for name, labels, value in lines}

    def test_only_equal_inputs_are_answered_from_the_cache(self):
        client = self.start_with(MODELS)
        for values, shape in ([1, 2], [2, 1]), ([1, 2], [2, 1]), ([1, 2], [1, 2]), ([1, 3], [2, 1]):
            output = client.infer("cached", tensor(values, shape=shape))[1]["outputs"][0]
            self.assertEqual((output["data"], output["shape"]), (values, shape))
        metrics = self.read(self.server.rest, "cached")
        expected = {
            "nv_inference_request_success": 4,
            "nv_inference_exec_count": 3,
            "nv_inference_count": 5,
            "nv_cache_num_hits_per_model": 1,
            "nv_cache_num_misses_per_model": 3,
            "nv_inference_pending_request_count": 0,
        }
        self.assertEqual({name: metrics[name] for name in expected}, expected)

    def test_a_failure_has_its_reason_on_the_metrics_port(self):
        with socket.create_server((LOOPBACK, 0)) as free:
            port = free.getsockname()[1]
        self.start_with(MODELS, "--metrics-port", str(port)).infer("broken", tensor([1]))
        metrics = self.read(f"{LOOPBACK}:{port}", "broken")
        self.assertEqual(metrics['nv_inference_request_failure,reason="BACKEND"'], 1)
        self.assertEqual(metrics["nv_inference_request_success"], 0)
