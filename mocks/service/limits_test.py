"""What keeps a mock safe: its limits, the bounds of shared memory, and TLS."""

import concurrent.futures
import gzip
import json
import os
import zlib
from multiprocessing.shared_memory import SharedMemory

from ci.processes import certificate, oipcheck
from mocks.base_test import INFER, WAITS_UNTIL_FULL, MockCase, request_body, tensor

REGISTER = "/v2/systemsharedmemory/region/r/register"


class LimitsTest(MockCase):
    def test_connections(self):
        first, second = self.start("--max-connections", "1"), self.client()
        self.assertEqual(first.echo(request_body([1])), [1])
        self.assert_refused(second.echo(request_body([2])), 503, "limit of 1 connections")
        self.assertEqual(first.echo(request_body([3])), [3])

    def test_waiting_requests(self):
        self.start_with(
            f"models: [{{name: echo, backend: echo, max_batch_size: 9, {WAITS_UNTIL_FULL}}}]", "--max-queue", "2"
        )
        with concurrent.futures.ThreadPoolExecutor() as pool:
            calls = [pool.submit(self.client().echo, request_body([1])) for _ in range(3)]
            self.assert_refused(next(concurrent.futures.as_completed(calls)).result(), 503, "limit of 2 waiting")
            self.client().call("POST", "/v2/repository/models/echo/unload")
        self.assertEqual([call.result() for call in calls].count([1]), 2, "an unload lets waiting requests finish")

    def test_live_sequences(self):
        patient = "sequence_batching: {max_sequence_idle_microseconds: 3600000000}"
        model = f"{{name: a, backend: accumulate, max_batch_size: 9, {patient}}}"
        client = self.start_with(f"models: [{model}]", "--max-sequences", "1")

        def step(**parameters):
            return client.infer("a", tensor([1], "INPUT", shape=[1, 1]), parameters=parameters)

        self.assertEqual(step(sequence_id=1, sequence_start=True)[0], 200)
        self.assert_refused(step(sequence_id=2, sequence_start=True), 503, "limit of 1 live sequences")
        self.assertEqual(step(sequence_id=1, sequence_end=True)[0], 200)
        self.assertEqual(step(sequence_id=2, sequence_start=True)[0], 200)

    def test_nesting(self):
        client = self.start()
        for path in (INFER, "/v2/repository/index"):
            self.assert_refused(client.call("POST", path, b"[" * 100_000), 400, "deeper than 100")

    def test_replies_are_compressed_as_asked(self):
        client = self.start()
        for accepted, encoding, unpack in [
            ("br, gzip", "gzip", gzip.decompress),
            ("gzip;q=0.5, deflate", "deflate", zlib.decompress),
            ("gzip;q=0", None, bytes),
        ]:
            client.send("POST", INFER, request_body([1, 2]), {"Accept-Encoding": accepted})
            reply = client.connection.getresponse()
            self.assertEqual(reply.getheader("Content-Encoding"), encoding)
            self.assertEqual(json.loads(unpack(reply.read()))["outputs"][0]["data"], [1, 2])
        self.assert_refused(client.echo(request_body([1]), {"Content-Encoding": "zstd"}), 415, "'zstd'")


class SharedMemoryTest(MockCase):
    def setUp(self):
        super().setUp()
        self.memory = SharedMemory(create=True, size=32)
        self.addCleanup(self.memory.close)
        self.addCleanup(self.memory.unlink)
        self.memory.buf[:] = bytes(range(32))
        self.region = {"key": f"/{self.memory.name}", "offset": 8, "byte_size": 16}

    def window(self, offset, size=4):
        return {"shared_memory_region": "r", "shared_memory_offset": offset, "shared_memory_byte_size": size}

    def read(self, client, *window):
        return client.infer(
            "echo", {"name": "x", "datatype": "UINT8", "shape": [4], "parameters": self.window(*window)}
        )

    def write(self, client, *window):
        return client.infer("echo", tensor([-1]), outputs=[{"name": "x", "parameters": self.window(*window)}])

    def test_it_is_off_unless_asked_for(self):
        client = self.start()
        self.assert_refused(client.call("POST", REGISTER, self.region), 501, "--shared-memory")
        self.assertNotIn("system_shared_memory", client.call("GET", "/v2")[1]["extensions"])

    def test_a_region_must_lie_within_shared_memory(self):
        client = self.start("--shared-memory")
        for change in (
            {"byte_size": 25},
            {"offset": 2**64 - 1},
            {"offset": -1},
            {"key": f"/../shm/{self.memory.name}"},
        ):
            self.assertEqual(client.call("POST", REGISTER, self.region | change)[0], 400, change)

    def test_every_access_must_lie_within_its_region(self):
        client = self.start("--shared-memory")
        client.call("POST", REGISTER, self.region)
        self.assertEqual(self.read(client, 12)[1]["outputs"][0]["data"], [20, 21, 22, 23])
        for window in ((13,), (-1,), (2**64 - 1,), (4, 2**64 - 2), (0, 3)):
            self.assertEqual((self.read(client, *window)[0], self.write(client, *window)[0]), (400, 400), window)
        self.assertEqual(self.write(client, 12)[0], 200)
        self.assertEqual(bytes(self.memory.buf), bytes([*range(20), 255, 255, 255, 255, *range(24, 32)]))

    def test_memory_that_has_shrunk_is_an_error(self):
        client = self.start("--shared-memory")
        client.call("POST", REGISTER, self.region)
        os.truncate(f"/dev/shm/{self.memory.name}", 0)
        for access in (self.read, self.write):
            self.assert_refused(access(client, 0), 400, "which has 0")


class TlsTest(MockCase):
    def reaches(self, *flags):
        """On REST and on gRPC."""
        addresses = (["--rest", f"https://{self.server.rest}"], ["--grpc", f"grpcs://{self.server.grpc}"])
        return [oipcheck("run", "--filter", "*/one-image/*", *address, *flags).returncode == 0 for address in addresses]

    def test_both_transports_and_client_certificates(self):
        (ours, our_key), (theirs, their_key) = (certificate(self.folder, name) for name in ("server", "client"))
        self.start("--tls-cert", ours, "--tls-key", our_key)
        self.assertEqual(self.reaches("--cacert", ours), [True, True])
        self.assertEqual(self.reaches("--cacert", theirs), [False, False])
        self.start("--tls-cert", ours, "--tls-key", our_key, "--tls-client-ca", theirs)
        self.assertEqual(self.reaches("--cacert", ours), [False, False])
        self.assertEqual(self.reaches("--cacert", ours, "--cert", theirs, "--key", their_key), [True, True])

        result = oipcheck("mock", "--rest-port", "0", "--grpc-port", "0", "--tls-cert", ours, "--tls-key", their_key)
        self.assertEqual(result.returncode, 2, result.stderr)
