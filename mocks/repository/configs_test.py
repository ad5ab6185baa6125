"""Model configurations for `oipcheck lint`. The tests of Triton hold each verdict against the real server's."""

import tempfile
import unittest
from pathlib import Path

from ci.processes import oipcheck


def config(more="", batch=4, x="data_type: TYPE_FP32 dims: 2", y="data_type: TYPE_FP32 dims: 2"):
    tensors = f'input {{ name: "x" {x} }}\noutput {{ name: "y" {y} }}'
    return f'backend: "python"\nmax_batch_size: {batch}\n{tensors}\n{more}\n'


def control(text):
    return config(f'sequence_batching {{ control_input {{ name: "C" control {{ {text} }} }} }}')


def state(initial):
    declared = 'input_name: "i" output_name: "o" data_type: TYPE_FP32 dims: 2'
    return config(f"sequence_batching {{ state {{ {declared} initial_state {{ {initial} }} }} }}")


def warmup(text):
    return config(f'model_warmup {{ batch_size: 1 inputs {{ key: "x" value {{ {FP32} {text} }} }} }}')


def ensemble(step):
    text = config(f"ensemble_scheduling {{ step {{ {step} }} }}")
    return text.replace('backend: "python"', 'platform: "ensemble"')


FP32 = "data_type: TYPE_FP32"
RAGGED = f"{FP32} dims: -1 allow_ragged_batch: true"
COUNT = 'kind: BATCH_ELEMENT_COUNT target_name: "n"'
SCATTER = "kind: BATCH_SCATTER_WITH_INPUT_SHAPE"

ACCEPTED = {
    "plain": config(),
    "no batching": config(batch=0),
    "a reshape": config(x=f"{FP32} dims: [2, -1] reshape {{ shape: [1, 2, -1] }}"),
    "an empty reshape": config(x=f"{FP32} dims: 1 reshape {{}}"),
    "an image": config(x=f"{FP32} format: FORMAT_NCHW dims: [3, 8, 8]"),
    "all versions": config("version_policy { all {} }"),
    "priorities": config("dynamic_batching { priority_levels: 2 default_priority_level: 2 }"),
    "dynamic batching with no batch": config("dynamic_batching {}", batch=0),
    "a warm-up": warmup("dims: 2 zero_data: true"),
    "a control": control("kind: CONTROL_SEQUENCE_START int32_false_true: [0, 1]"),
    "a state": state(f'name: "z" {FP32} dims: 2 zero_data: true'),
    "the oldest with no limit": config("sequence_batching { oldest {} }"),
    "a batch input": config(f'batch_input {{ {COUNT} data_type: TYPE_INT32 source_input: "x" }}', x=RAGGED),
    "settings with no effect on the mock": config("optimization { priority: PRIORITY_MAX } metric_tags { key: 'a' }"),
}

REPEATED_OUTPUT = config(f'output {{ name: "y" {FP32} dims: 2 }}')

# The configuration, and a part of the error.
REFUSED = {
    "a misspelt field": (config("max_batchsize: 1"), "max_batchsize"),
    "an open brace": (config("dynamic_batching {"), "config.pbtxt:6"),
    "another name": (config('name: "other"'), "not that of the folder"),
    "a negative batch": (config(batch=-1), "max_batch_size"),
    "a size of zero": (config(y=f"{FP32} dims: 0"), "dims"),
    "a size below -1": (config(x=f"{FP32} dims: -2"), "dims"),
    "a wrong reshape": (config(x=f"{FP32} dims: 2 reshape {{ shape: 3 }}"), "reshape"),
    "an empty reshape with no batch": (config(batch=0, x=f"{FP32} dims: 1 reshape {{}}"), "reshape"),
    "an image of two sizes": (config(x=f"{FP32} format: FORMAT_NHWC dims: [8, 8]"), "3 dims"),
    "a shape tensor": (config(x="data_type: TYPE_INT32 dims: 2 is_shape_tensor: true"), "shape tensor"),
    "absent labels": (config(y=f'{FP32} dims: 2 label_filename: "absent.txt"'), "absent.txt"),
    "an absent version": (config("version_policy { specific { versions: 7 } }"), "version_policy"),
    "too large a preference": (config("dynamic_batching { preferred_batch_size: 5 }"), "preferred_batch_size"),
    "a preference of zero": (config("dynamic_batching { preferred_batch_size: 0 }"), "preferred_batch_size"),
    "no default priority": (config("dynamic_batching { priority_levels: 2 }"), "default_priority_level"),
    "order and priorities": (
        config("dynamic_batching { preserve_ordering: true priority_levels: 2 default_priority_level: 1 }"),
        "preserve_ordering",
    ),
    "two schedulers": (config("dynamic_batching {} sequence_batching {}"), "sequence_batching"),
    "gpus for the CPU": (config("instance_group { kind: KIND_CPU gpus: 0 }"), "gpus"),
    "a gpu that no machine has": (config("instance_group { kind: KIND_GPU gpus: 32 }"), "at most 32"),
    "a negative gpu": (config("instance_group { kind: KIND_GPU gpus: -1 }"), "numbered from 0"),
    "a warm-up of any size": (warmup("dims: -1 zero_data: true"), "variable size"),
    "a warm-up with no data": (warmup("dims: 2"), "zero_data"),
    "an absent warm-up": (warmup('dims: 2 input_data_file: "absent"'), "warmup/absent"),
    "a control with no values": (control("kind: CONTROL_SEQUENCE_START"), "false_true"),
    "a control with three values": (control("kind: CONTROL_SEQUENCE_END int32_false_true: [0, 1, 2]"), "false_true"),
    "a float for an id": (control(f"kind: CONTROL_SEQUENCE_CORRID {FP32}"), "'C'"),
    "an initial state with no name": (state(f"{FP32} dims: 2 zero_data: true"), "needs a name"),
    "an initial state of another type": (state('name: "z" data_type: TYPE_INT8 dims: 2 zero_data: true'), "initial"),
    "an initial state of another size": (state(f'name: "z" {FP32} dims: 3 zero_data: true'), "initial"),
    "an absent initial state": (state(f'name: "z" {FP32} dims: 2 data_file: "absent"'), "absent"),
    "a batch input from nowhere": (config(f'batch_input {{ {COUNT} {FP32} source_input: "z" }}'), "source_input"),
    "a batch input of bytes": (config(f'batch_input {{ {COUNT} data_type: TYPE_INT8 source_input: "x" }}'), "INT32"),
    "a batch output to nowhere": (config(f'batch_output {{ {SCATTER} target_name: "z" source_input: "x" }}'), "'z'"),
    "a cache and sequences": (config("response_cache { enable: true } sequence_batching {}"), "response_cache"),
    "steps with no ensemble": (config('ensemble_scheduling { step { model_name: "a" } }'), "ensemble"),
    "an absent step": (
        ensemble('model_name: "ghost" input_map { key: "x" value: "x" } output_map { key: "y" value: "y" }'),
        "'ghost' is not in the repository",
    ),
}


def write_model(folder, text, versions=("1",)):
    for version in versions:
        (folder / version).mkdir(parents=True)
        (folder / version / "model.py").touch()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.pbtxt").write_text(text, encoding="utf-8")
    return folder


class ConfigsTest(unittest.TestCase):
    def lint(self, text):
        with tempfile.TemporaryDirectory() as repository:
            write_model(Path(repository, "m"), text)
            return oipcheck("lint", repository)

    def test_what_triton_loads(self):
        for name, text in ACCEPTED.items():
            with self.subTest(name):
                result = self.lint(text)
                self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "no errors in 1 model\n", ""))

    def test_what_triton_may_load(self):
        for text, warning in [
            (REPEATED_OUTPUT, "output 'y' is declared twice"),
            (config(x="dims: 2"), "only the runtime knows"),
            (config(y=""), "only the runtime knows"),
        ]:
            result = self.lint(text)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertIn(f"warning: {warning}", result.stderr)

    def test_what_triton_refuses(self):
        for name, (text, cause) in REFUSED.items():
            with self.subTest(name):
                result = self.lint(text)
                self.assertEqual(result.returncode, 2, result.stdout)
                self.assertRegex(result.stderr, r"m/config\.pbtxt:\d+:\d+: error: ")
                self.assertIn(cause, result.stderr)
