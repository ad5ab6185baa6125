"""Serves the echo model beside this file with `mlserver start`.

Takes a folder to work in. With --scikit-learn after it, two scikit-learn models are served too, with batching on.
With --models and a folder, so are the models in that. --streaming has the settings without which it bypasses a stream.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from ci.processes import LOOPBACK, announce_free_ports


def add_model(repository: Path, name: str, **settings: object) -> Path:
    folder = repository / name
    folder.mkdir()
    (folder / "model-settings.json").write_text(json.dumps({"name": name, **settings}))
    return folder


def add_scikit_learn_models(repository: Path) -> None:
    # Imported here, so that the start of a server with only the echo can be timed.
    import joblib

    from conformance.servers import estimators

    def add(name: str, estimator: object, length: int, *outputs: tuple[str, str, int]) -> None:
        folder = add_model(
            repository,
            name,
            implementation="mlserver_sklearn.SKLearnModel",
            parameters={"uri": "./model.joblib", "version": "v0.1.0"},
            max_batch_size=8,
            max_batch_time=0.01,
            inputs=[{"name": "x", "datatype": "FP64", "shape": [-1, length]}],
            outputs=[{"name": method, "datatype": datatype, "shape": [-1, size]} for method, datatype, size in outputs],
        )
        joblib.dump(estimator, folder / "model.joblib")

    labels, probabilities = ("predict", "INT64", 1), ("predict_proba", "FP64", estimators.CLASSES)
    add("classifier", estimators.classifier(), estimators.FEATURES, labels, probabilities)
    add("pooling", estimators.pooling_regressor(), -1, ("predict", "FP64", 1))


def serve(folder: Path, flags: list[str]) -> None:
    echo = add_model(folder, "echo", implementation="echo_model.Echo")
    shutil.copy(Path(__file__).with_name("echo_model.py"), echo)
    if "--scikit-learn" in flags:
        add_scikit_learn_models(folder)
    if "--models" in flags:
        shutil.copytree(flags[flags.index("--models") + 1], folder, dirs_exist_ok=True)
    rest_port, grpc_port = announce_free_ports()
    settings = {"host": LOOPBACK, "http_port": rest_port, "grpc_port": grpc_port, "metrics_endpoint": None}
    if "--streaming" in flags:
        settings |= {"parallel_workers": 0, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    os.chdir(folder)  # It makes its own folders in the current one.
    program = Path(sys.executable).with_name("mlserver")
    os.execv(program, [str(program), "start", str(folder)])


if __name__ == "__main__":
    serve(Path(sys.argv[1]).resolve(), sys.argv[2:])
