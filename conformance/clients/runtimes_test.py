"""The libraries that define each kind of model file say what the mock must answer."""

import itertools
import json
import re
import tempfile
import unittest
from pathlib import Path

import coremltools
import numpy as np
import onnx
import onnxruntime
import sentencepiece
import tritonclient.grpc as triton
from coremltools.models.neural_network import NeuralNetworkBuilder, flexible_shape_utils
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from ci.processes import ROOT, mock, oipcheck
from fixtures.models.make_models import FILES, onnx_model

PROMPTS = ["Hello, world!", "", "你好 世界", "🙂 👩‍🔬", "  two  spaces\n"]
# Two versions of ONNX Runtime may round differently, so only the same one must give the same bytes.
SAME_LIBRARY = ["--onnx-library", next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))]


class RuntimeCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def serve(self, *flags):
        self.client = self.enterContext(triton.InferenceServerClient(self.enterContext(mock(*flags)).grpc))

    def infer(self, model, **arrays):
        inputs = [triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)) for name, x in arrays.items()]
        result = self.client.infer(model, [each.set_data_from_numpy(arrays[each.name()]) for each in inputs])
        return {output.name: result.as_numpy(output.name) for output in result.get_response().outputs}

    def assert_computes_as_the_package(self, path, requests):
        session = onnxruntime.InferenceSession(path)
        for flags, tolerance in [(SAME_LIBRARY, 0), ([], 1e-5)]:
            self.serve("--models", path, *flags)
            for arrays in requests:
                got = self.infer(path.stem, **arrays)
                for output, expected in zip(session.get_outputs(), session.run(None, arrays), strict=True):
                    if expected.dtype == object:
                        self.assertEqual([text.decode() for text in got[output.name]], expected.tolist())
                    else:
                        np.testing.assert_allclose(got[output.name], expected, tolerance, tolerance, strict=True)

    def assert_tokenizes_as_the_package(self, path):
        """Makes the calls of LMDeploy's client, and returns the texts."""
        package = sentencepiece.SentencePieceProcessor(model_file=str(path))
        for prompts in [PROMPTS[:1], PROMPTS]:
            query = np.array([[prompt] for prompt in prompts], object)
            encoded = self.infer("preprocessing", QUERY=query, REQUEST_OUTPUT_LEN=np.ones(query.shape, np.uint32))
            ids, lengths = encoded["INPUT_ID"], encoded["REQUEST_INPUT_LEN"]
            expected = package.encode(prompts)
            longest = max(map(len, expected))
            self.assertEqual(ids.tolist(), [row + [package.pad_id()] * (longest - len(row)) for row in expected])
            self.assertEqual(lengths.tolist(), [[len(row)] for row in expected])
            decoded = self.infer("postprocessing", TOKENS_BATCH=ids[:, None], sequence_length=lengths)
            texts = [text.decode() for text in decoded["OUTPUT"][:, 0]]
            self.assertEqual(texts, package.decode(expected))
        return texts


class Runtimes(RuntimeCase):
    def test_onnx_arithmetic_and_strings(self):
        graph = """(float[N,64] x, string[M] words) => (float[N,N] y, float16[N,64] half, double[M] n, string[M] s) {
            turned = Transpose(x)
            product = MatMul(x, turned)
            y = LogSoftmax(product)
            half = Cast<to=10>(x)
            n = Cast<to=11>(words)
            s = Identity(words) }"""
        onnx.save(onnx_model(graph), self.folder / "mixed.onnx")
        random = np.random.default_rng(1)
        words = np.array(["1.5", "-2e3"], object)
        requests = [{"x": random.normal(0, 0.3, (rows, 64)).astype(np.float32), "words": words} for rows in (1, 7)]
        self.assert_computes_as_the_package(self.folder / "mixed.onnx", requests)

    def save_with_defaults(self, name, graph, functions=(), **options):
        model = onnx.helper.make_model(onnx.parser.parse_graph(graph), functions=functions)
        for weight in model.graph.initializer:
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
        model.opset_import.extend(onnx.helper.make_opsetid(function.domain, 1) for function in functions)
        onnx.save(model, self.folder / name, **options)
        return self.folder / name

    def test_a_model_that_is_saved_with_the_defaults_of_onnx(self):
        header = f'<domain: "own", opset_import: ["": {onnx.defs.onnx_opset_version()}]>'
        negate = onnx.parser.parse_function(header + "Negate (a) => (b) { b = Neg(a) }")
        graph = """g (float[N,2] x) => (float[N,1] y) <float[2,1] w = {10, 1}> {
            product = Gemm(x, w)
            y = own.Negate(product) }"""
        for name, options in [("whole", {}), ("apart", {"save_as_external_data": True, "size_threshold": 0})]:
            path = self.save_with_defaults(f"{name}.onnx", graph, [negate], **options)
            self.assertEqual(oipcheck("lint", path).stderr, "")
            self.serve("--models", path)
            self.assertEqual(self.infer(name, x=np.float32([[1, 2], [3, 4]]))["y"].tolist(), [[-12], [-34]])

    def test_the_newest_opset_is_not_run_as_the_one_before_where_they_differ(self):
        for graph in [
            "g (int64 n) => (float[N] y) { y = HammingWindow(n) }",
            "g (float[2,2,2] x) => (float[2,2,1] y) <float[2,1] w = {10, 1}> { y = Gemm(x, w) }",
            "g (float[2] x) => (float[1] y) <float[2,1] w = {10, 1}> { y = Gemm(x, w) }",
            "g (float[2] x, int32[1,1] i) => (float[1] y) { y = GatherND(x, i) }",
            "g (float[2] x) => (float[2] y) { y = Log1p(x) }",
        ]:
            result = oipcheck("lint", self.save_with_defaults("m.onnx", graph))
            self.assertIn("is too old: the model has opset 29, and the library knows up to 28", result.stderr, graph)
        schemas = [each for each in onnx.defs.get_all_schemas_with_history() if not each.domain]
        newest = onnx.defs.onnx_opset_version()
        changed = {each.name for each in schemas if each.since_version == newest}
        changed &= {each.name for each in schemas if each.since_version < newest}
        ours = re.search(
            r"(?s)kNewestOpset = (\d+);.*?\{(.*?)\}", (ROOT / "backends/runtimes/onnx_graph.cc").read_text()
        )
        self.assertEqual((int(ours[1]), {*re.findall(r"\w+", ours[2]), "Gemm", "GatherND"}), (newest, changed))

    def test_onnx_weights_in_a_file_of_their_own(self):
        model = onnx.load(FILES / "linear.onnx")
        for weight in model.graph.initializer:
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
        onnx.save(model, self.folder / "apart.onnx", save_as_external_data=True, size_threshold=0)
        self.assert_computes_as_the_package(self.folder / "apart.onnx", [{"x": np.ones((2, 3), np.float32)}])
        (weights,) = (file for file in self.folder.iterdir() if file.suffix != ".onnx")
        weights.write_text("version https://git-lfs.github.com/spec/v1\n" + 100 * " ")
        for cause in ("a Git LFS pointer", "missing"):
            result = oipcheck("lint", self.folder / "apart.onnx")
            self.assertEqual(result.returncode, 0)
            self.assertIn(f"note: it was not loaded: its weights in '{weights.name}' are {cause}", result.stderr)
            weights.unlink(missing_ok=True)

    def test_an_output_may_fix_only_a_size_that_onnx_runtime_infers(self):
        (self.folder / "m/1").mkdir(parents=True)
        (self.folder / "m/config.pbtxt").write_text(
            'backend: "onnxruntime" max_batch_size: 2 input { name: "x" data_type: TYPE_FP32 dims: 2 }'
            'output { name: "y" data_type: TYPE_FP32 dims: 2 }'
        )
        for width, status in ("2", 0), ("K", 2):
            graph = f"(float[N,{width}] x) => (float[N,M] y) {{ y = Identity(x) }}"
            onnx.save(onnx_model(graph), self.folder / "m/1/model.onnx")
            inferred = onnxruntime.InferenceSession(self.folder / "m/1/model.onnx").get_outputs()[0].shape
            self.assertEqual(inferred[1] == 2, status == 0)
            self.assertEqual(oipcheck("lint", self.folder / "m").returncode, status)

    def test_a_bare_mock_round_trips_any_text(self):
        self.serve()
        texts = self.assert_tokenizes_as_the_package(ROOT / "backends/runtimes/default_tokenizer.model")
        self.assertEqual(texts, PROMPTS)

    def test_coreml_shapes_and_images(self):
        array = coremltools.models.datatypes.Array
        builder = NeuralNetworkBuilder([("ranged", array(1, 4)), ("image", array(3, 8, 6))], [("out", array(2))])
        builder.add_activation("relu", "RELU", "ranged", "out")
        builder.set_pre_processing_parameters(["image"])
        flexible_shape_utils.set_multiarray_ndshape_range(builder.spec, "ranged", [1, 2], [1, 5])
        sizes = [flexible_shape_utils.NeuralNetworkImageSize(height, 6) for height in (8, 16)]
        flexible_shape_utils.add_enumerated_image_sizes(builder.spec, "image", sizes)
        coremltools.utils.save_spec(builder.spec, str(self.folder / "net.mlmodel"))
        self.serve("--models", self.folder)
        metadata = self.client.get_model_metadata("net")
        self.assertEqual(
            [(each.name, each.datatype, each.shape) for each in [*metadata.inputs, *metadata.outputs]],
            [("ranged", "FP64", [1, -1]), ("image", "UINT8", [-1, 6, 3]), ("out", "FP64", [2])],
        )
        for length, height in itertools.product([1, 2, 5, 6], [8, 12, 16]):
            arrays = {"ranged": np.zeros((1, length)), "image": np.zeros((height, 6, 3), np.uint8)}
            if 2 <= length <= 5 and height != 12:
                self.assertEqual(self.infer("net", **arrays)["out"].shape, (2,))
            else:
                cause = r"takes (FP64 \[1,2..5\]|UINT8 \[8,6,3\] or \[16,6,3\])"
                self.assertRaisesRegex(InferenceServerException, cause, self.infer, "net", **arrays)

    def echo_archive(self):
        fixture = {"cases": [{"name": "a", "wires": ["direct"], "infer": {"model": "echo", "inputs": "in.npz"}}]}
        (self.folder / "f.yaml").write_text(json.dumps(fixture))
        return oipcheck("run", "f.yaml", "--save-outputs", "out", cwd=self.folder)

    def test_numpy_reads_back_what_it_saved(self):
        grid = np.arange(24).reshape(2, 3, 4)
        arrays = {code: grid.astype(code) for code in ["?", "u1", ">u2", "i4", ">i8", "f2", ">f4", "f8", "S2", ">U2"]}
        arrays |= {"fortran": np.asfortranarray(grid), "0-d": np.array(1.5), "empty": np.zeros((0, 2), "i1")}
        for save in np.savez, np.savez_compressed:
            save(self.folder / "in.npz", **arrays)
            self.assertEqual(self.echo_archive().returncode, 0)
            with np.load(next(self.folder.glob("out/*.npz"))) as saved:
                self.assertEqual(saved.files, list(arrays))
                for name, array in arrays.items():
                    little = "S2" if array.dtype.kind == "U" else array.dtype.newbyteorder("<")
                    np.testing.assert_array_equal(saved[name], array.astype(little), strict=True)

    def test_pickled_arrays_are_refused(self):
        np.savez(self.folder / "in.npz", x=np.array(["a", 1], object))
        self.assertRegex(self.echo_archive().stderr, "in.npz: array 'x': object arrays are pickled")
