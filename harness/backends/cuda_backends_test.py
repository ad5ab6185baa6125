"""Backends that call CUDA, on the stand-in for its runtime."""

import base64
import ctypes
import json
import shutil

from ci.processes import EXAMPLE, TRITON_BACKENDS, conform_with_report, oipcheck, run_with_report
from mocks.base_test import MockCase, tensor

LIBRARY = TRITON_BACKENDS / "libtriton_cuda.so"
CONFIG = EXAMPLE / "cuda_config.pbtxt"
STATE = """sequence_batching {state {input_name: "BEFORE" output_name: "AFTER" data_type: TYPE_INT32 dims: -1
  initial_state {name: "zero" data_type: TYPE_INT32 dims: 1 zero_data: true}}}"""
# Each faulty variant has the probe that shows it, and what the finding says.
FINDINGS = {
    "cuda-finished": ("cpu-to-gpu", r"output 'DOUBLED' .* was sent before .*\n.*cudaMemcpyAsync in copy_out \(cuda_"),
    "cuda-finished.release": ("gpu-to-cpu", r"input 'INPUT' .* was released before .*\n.*cudaMemcpyAsync in copy_in"),
    "cuda-finished.state": ("cpu-to-gpu", r"state 'AFTER' of request 1 of 1, in gpu memory, was updated before"),
    "cuda-finished.own-buffer": ("at-once-and-late", r"once it was waited for, request 1 of 1 got another answer"),
    "stream-order": ("cpu-to-cpu", r"two streams race on the block .*\none runs .*\nthe other runs cudaMemcpyAsync in"),
    "cuda-calls": ("cpu-to-cpu", r"too large for the kernel double_values, .* it has 1x1x1 blocks of 2048x1x1"),
    "output-written": ("cpu-to-cpu", r"output 'DOUBLED' of request 1 of 1 has 12 bytes, and not all were written"),
    "host-access": ("cpu-to-cpu", r"the CPU in copy_out .* touched the block of gpu memory from cudaMalloc in make_"),
    "cuda-bounds": ("cpu-to-cpu", r"thread 3 of block 0 reads 4 bytes at offset 12 of the 12 .*\n.*double_values"),
    "cuda-bounds.misaligned": ("cpu-to-cpu", r"uses 4 bytes at an address that is not aligned"),
    "freed-in-use": ("cpu-to-cpu", r"a block of gpu memory after it was freed"),
    "waits-before-free": ("cpu-to-cpu", r"cudaFree in queue_work .* still to be used by cudaMemsetAsync"),
    "current-gpu": ("second-gpu", r"GPU 0 is current, but a stream of GPU 1 was given to the kernel double_values"),
    "cuda-freed": ("cpu-to-cpu", r"a block of \d+ bytes in gpu memory from cudaMalloc in make_room"),
    "memory-routes": ("mixed", r"with each input in two memories, request 1 of 1 got another answer"),
}
REMEDIES = {
    "barrier": "the kernel double_values cannot be simulated, since it has a barrier; run it on a GPU",
    "unknown-call": "the simulated device lacks cudaGraphCreate in queue_work",
    "no-ptx": "the library has no PTX for it; build it for an architecture without '-real'",
    "static-runtime": "link that with 'nvcc -cudart shared'",
}


def faulty(name):
    return TRITON_BACKENDS / f"libtriton_cuda_faulty.{name}.so"


def conform(library, probe, *flags, config=CONFIG):
    return conform_with_report("--library", library, "--config", config, "--filter", f"*/{probe}[*", "--strict", *flags)


class CudaBackends(MockCase):
    def test_the_example_keeps_every_rule(self):
        result, report = conform(LIBRARY, "*")
        self.assertEqual(result.stdout, "25 passed, 0 failed, 0 skipped\n")
        passed = [rule["id"] for rule in report["rules"] if "passed" in rule["wires"].values()]
        self.assertEqual(passed, oipcheck("list", "--backend-rules").stdout.split())

    def test_every_variant_trips_its_rule(self):
        rules = oipcheck("list", "--backend-rules").stdout.split()
        own_rules = ["backend.output-written", *rules[rules.index("backend.memory-routes") :]]
        self.assertEqual({f"backend.{name.split('.')[0]}" for name in FINDINGS}, set(own_rules))
        stateful = self.write("config.pbtxt", CONFIG.read_text().replace("dynamic_batching {}", STATE))
        for name, (probe, message) in FINDINGS.items():
            with self.subTest(name):
                result, report = conform(faulty(name), probe, config=stateful if "state" in name else CONFIG)
                found = {each["rule"]: each["message"] for each in reversed(report["cases"][0]["findings"])}
                self.assertRegex(found.get(f"backend.{name.split('.')[0]}", ""), message, result.stdout)
                self.assertEqual(result.returncode, 1)

    def test_a_static_object_may_keep_a_block(self):
        result, _ = conform(TRITON_BACKENDS / "libtriton_cuda_singleton.so", "load-infer-unload")
        self.assertEqual(result.stdout, "1 passed, 0 failed, 0 skipped\n")

    def test_a_stale_result_shows_on_a_model_that_cannot_batch(self):
        config = self.write("config.pbtxt", CONFIG.read_text() + "model_transaction_policy {decoupled: true}")
        result, _ = conform(faulty("cuda-finished.own-buffer"), "at-once-and-late", config=config)
        self.assertIn("FAIL backend.cuda-finished", result.stdout)

    def test_a_second_model_does_not_hide_the_leak_of_the_first(self):
        library = shutil.copy(faulty("cuda-freed.stream"), self.folder / LIBRARY.name)
        models = [{"name": f"m{gpu}", "library": LIBRARY.name, "instance_group": [{"gpus": [gpu]}]} for gpu in (0, 1)]
        inputs = [tensor([1], "INPUT")]
        case = {"name": "a", "steps": [{"infer": {"model": each["name"], "inputs": inputs}} for each in models]}
        fixture = self.write("f.yaml", json.dumps({"models": models, "cases": [case]}))
        result = oipcheck("run", fixture, "--library", library, "--wire", "direct")
        self.assertIn("a stream from cudaStreamCreateWithFlags in TRITONBACKEND_ModelInstanceInit", result.stdout)

    def test_what_needs_a_gpu_is_neither_passed_nor_blamed(self):
        for name, remedy in REMEDIES.items():
            with self.subTest(name):
                library = shutil.copy(TRITON_BACKENDS / f"libtriton_needs_a_gpu.{name}.so", self.folder / LIBRARY.name)
                # These cases expect an error, which the refusal would be.
                flags = ["--library", library, "--wire", "direct", "--filter", "*[cudaStreamSynchronize]/*"]
                for result, report in conform(library, "cpu-to-cpu"), run_with_report(EXAMPLE / "cuda.yaml", *flags):
                    self.assertEqual((result.returncode, report["cases"][0]["status"]), (2, "skipped"), result.stdout)
                    self.assertIn(remedy, report["cases"][0]["reason"])

    def test_a_saved_failure_fails_until_the_backend_is_fixed(self):
        for name in "cuda-finished.own-buffer", "current-gpu", "memory-routes":
            with self.subTest(name):
                library = shutil.copy(faulty(name), self.folder / LIBRARY.name)
                conform(library, FINDINGS[name][0], "--save-failures", self.folder / name)
                ends = [oipcheck("run", self.folder / name, "--library", each) for each in (library, LIBRARY)]
                self.assertEqual([end.returncode for end in ends], [1, 0], ends)

    def test_a_client_on_the_stand_in_shares_gpu_memory_with_the_mock(self):
        class Handle(ctypes.Structure):
            _fields_ = [("bytes", ctypes.c_ubyte * 64)]

        stand_in = TRITON_BACKENDS.parent / "libexec/oipcheck/cuda"
        if b"__asan_init" in (stand_in / "liboipcheck_cudart.so").read_bytes():
            self.skipTest("Python cannot load a sanitized library")
        cuda = ctypes.CDLL(str(stand_in / "libcudart.so.12"))
        memory, handle, values = ctypes.c_void_p(), Handle(), (ctypes.c_int32 * 4)(3, -4)
        size, any_direction = ctypes.c_size_t(16), 4
        self.assertEqual(cuda.cudaMalloc(ctypes.byref(memory), size), 0)
        self.assertEqual(cuda.cudaIpcGetMemHandle(ctypes.byref(handle), memory), 0)
        self.assertEqual(cuda.cudaMemcpy(memory, values, size, any_direction) + cuda.cudaDeviceSynchronize(), 0)
        client = self.start("--shared-memory", "--models", EXAMPLE / "cuda.yaml", "--library", LIBRARY)

        def register(name, raw):
            body = {"raw_handle": {"b64": base64.b64encode(raw).decode()}, "device_id": 0, "byte_size": 16}
            return client.call("POST", f"/v2/cudasharedmemory/region/{name}/register", body)[0]

        forged = bytearray(handle.bytes)
        forged[16] ^= 1
        self.assertEqual([register("forged", forged), register("r", bytes(handle.bytes))], [400, 200])
        place = {"shared_memory_region": "r", "shared_memory_byte_size": 8}
        request = {
            "inputs": [{"name": "INPUT", "datatype": "INT32", "shape": [1, 2], "parameters": place}],
            "outputs": [{"name": "DOUBLED", "parameters": {**place, "shared_memory_offset": 8}}],
        }
        self.assertEqual(client.call("POST", "/v2/models/doubler/infer", request)[0], 200)
        self.assertEqual(cuda.cudaMemcpy(values, memory, size, any_direction), 0)
        self.assertEqual(list(values), [3, -4, 6, -8])
        self.assertEqual(self.server.diagnostics(), "")
