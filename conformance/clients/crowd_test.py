"""Many of NVIDIA's clients at once, half on each transport."""

import asyncio
import socket
import struct

import numpy as np
import tritonclient.grpc
import tritonclient.grpc.aio
import tritonclient.http.aio

from ci.processes import memory_mib
from conformance.clients.extensions_test import inputs_for
from mocks.base_test import INFER, WAITS_UNTIL_FULL, MockCase, request_body

CLIENTS = 256
STEPS = 4
# A quarter as many slots as sequences, so that most wait in the backlog.
MODELS = """
models:
  - {name: echo, backend: echo, max_batch_size: 32, dynamic_batching: {max_queue_delay_microseconds: 1000}}
  - {name: sums, backend: accumulate, max_batch_size: 64, sequence_batching: {max_sequence_idle_microseconds: 60000000}}
"""


class Crowd(MockCase):
    def connect(self, number):
        if number % 2:
            return tritonclient.http.aio, tritonclient.http.aio.InferenceServerClient(self.server.rest)
        own_socket = [("grpc.use_local_subchannel_pool", 1)]
        return tritonclient.grpc.aio, tritonclient.grpc.aio.InferenceServerClient(
            self.server.grpc, channel_args=own_socket
        )

    async def converse(self, api, client, seed):
        """Returns how many replies were right."""
        random, total = np.random.default_rng(seed), np.zeros((1, 64), np.int32)
        for step in range(STEPS):
            payload = random.integers(0, 256, (1 + seed % 3, 4096), np.uint8)
            addend = random.integers(0, 1 << 20, total.shape, np.int32)
            sequence = {
                "sequence_id": seed if seed % 3 else f"s{seed}",
                "sequence_start": step == 0,
                "sequence_end": step == STEPS - 1,
            }
            echoed = await client.infer("echo", inputs_for(api, x=payload))
            summed = await client.infer("sums", inputs_for(api, INPUT=addend), **sequence)
            total += addend
            np.testing.assert_array_equal(echoed.as_numpy("x"), payload)
            np.testing.assert_array_equal(summed.as_numpy("OUTPUT"), total)
        return 2 * STEPS

    async def rounds(self, count):
        """Returns the mock's memory after each."""
        clients, memory = [self.connect(number) for number in range(CLIENTS)], []
        for turn in range(count):
            talks = [self.converse(*client, 1 + turn * CLIENTS + number) for number, client in enumerate(clients)]
            self.assertEqual(sum(await asyncio.gather(*talks)), CLIENTS * STEPS * 2)
            memory.append(memory_mib(self.server.process.pid))
        await asyncio.gather(*(client.close() for _, client in clients))
        return memory

    def test_no_wrong_byte_no_lost_reply_and_flat_memory(self):
        self.start_with(MODELS)
        memory = asyncio.run(self.rounds(12))
        print("MiB after each round:", *map(round, memory), flush=True)
        # The last six rounds carry 48 MiB of payload each way.
        self.assertLess(memory[-1] - memory[5], 6)

    def test_clients_that_leave_harm_no_other_in_their_batch(self):
        stays = self.start_with(f"models: [{{name: echo, backend: echo, max_batch_size: 4, {WAITS_UNTIL_FULL}}}]")
        stays.send("POST", INFER, request_body([1]))
        leaves = self.client()
        leaves.send("POST", INFER, request_body([2]))
        with tritonclient.grpc.InferenceServerClient(self.server.grpc) as client:
            call = client.async_infer(
                "echo", inputs_for(tritonclient.grpc, x=np.int32([3])), lambda result, error: None
            )
            self.await_arrivals(3)
            call.cancel()
        leaves.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        leaves.connection.close()

        # The two are dropped, and others take their places.
        watcher = self.client()

        def failures():
            return watcher.call("GET", "/v2/models/echo/stats")[1]["model_stats"][0]["inference_stats"]["fail"]["count"]

        self.poll_until(lambda: failures() == 2)
        for value in (5, 6):
            self.client().send("POST", INFER, request_body([value]))
        self.assertEqual(self.client().echo(request_body([4])), [4])
        self.assertEqual(stays.receive()[1]["outputs"][0]["data"], [1])
        self.assertEqual(stays.call("GET", "/v2/models/echo/stats")[1]["model_stats"][0]["execution_count"], 1)
