"""Runs the older Triton's tests on the newer front ends. Only what differs is written here."""

import json
from pathlib import Path

import grpc

from conformance.servers.triton import triton_test
from conformance.servers.triton.generate_test import send

FOUND = Path(triton_test.__file__).with_name("found")


class FrontEnds(triton_test.Triton):
    name = "triton_frontends"
    expected_skips = f"{triton_test.EXPECTED_SKIPS}|takes no shared memory"

    # The two faults under found/ are gone, and no region can be registered.
    test_a_batch_size_wraps_around = None
    test_a_huge_shape_brings_it_down = None
    test_a_regions_offset_is_added_twice = None

    def test_a_huge_shape_is_refused(self):
        for shape, data in [([2**62 + 1, 4], [0] * 4), ([1, 2**61], [1])]:
            self.assertEqual(self.post_json({**triton_test.INPUT, "shape": shape, "data": data})[0], 400)
        for fixture in ("huge-shape.yaml", "wrapped-batch-size.yaml"):
            result = triton_test.run_found(FOUND / fixture, *self.server.flags)
            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_shared_memory_is_advertised_but_unavailable(self):
        with send(self.server, "GET", "/v2") as reply:
            self.assertIn("system_shared_memory", json.load(reply)["extensions"])
        region = self.messages.SystemSharedMemoryRegisterRequest(name="r", key="/oipcheck-absent", byte_size=4)
        with self.assertRaisesRegex(grpc.RpcError, "(?s)UNAVAILABLE.*Shared memory is not supported"):
            self.call_bytes(region.SerializeToString(), "SystemSharedMemoryRegister")

    def test_generate_sends_an_error_with_200(self):
        with send(self.server, "POST", "/v2/models/unstack/generate", {"INPUT": [1, 2]}) as reply:
            self.assertEqual((reply.status, list(json.load(reply))), (200, ["error"]))

    def test_events_may_not_be_utf_8(self):
        with send(self.server, "POST", "/v2/models/speller/generate_stream", {"text_input": "東京"}) as reply:
            self.assertEqual(reply.status, 200)
            self.assertRaises(UnicodeDecodeError, reply.read().decode)
