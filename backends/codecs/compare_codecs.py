"""Times MLServer's codec and numpy.load beside codecs_bench, whose path it takes."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest


def peers_seconds(array: Any, path: Path) -> list[float]:
    def encode() -> Any:
        return InferenceRequest(inputs=[NumpyCodec.encode_input("x", array)]).model_dump_json()

    text = encode()
    actions = [
        encode,
        lambda: NumpyCodec.decode_input(InferenceRequest.model_validate_json(text).inputs[0]),
        lambda: np.load(path),
    ]
    return [statistics.median(timeit.repeat(action, number=1, repeat=15)) for action in actions]


def main() -> None:
    random = np.random.default_rng(1)
    arrays = {
        "FP32 [1,3,224,224]": random.random((1, 3, 224, 224), np.float32),
        "INT64 [64,512]": random.integers(0, 50_000, (64, 512)),
        "UINT8 [720,1280,3]": random.integers(0, 256, (720, 1280, 3), np.uint8),
    }
    print("| Tensor | Write JSON | Read JSON | Load `.npy` |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.npy")
        for name, array in arrays.items():
            np.save(path, array)
            ours = map(float, subprocess.check_output([sys.argv[1], path]).split())
            pairs = zip(ours, peers_seconds(array, path), strict=True)
            print(f"| {name} |", *(f"{own * 1e3:.3g} ({peer / own:.1f}x) |" for own, peer in pairs))


if __name__ == "__main__":
    main()
