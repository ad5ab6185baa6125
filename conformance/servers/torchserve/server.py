"""Serves an echo and a PyTorch classifier from TorchServe, on free loopback ports. Takes a folder to work in."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from ci.processes import LOOPBACK

HANDLER = Path(__file__).with_name("handler.py")
PROGRAMS = Path(sys.executable).parent
MODELS = ["echo", "classifier"]


def make_model_store(store: Path) -> Path:
    store.mkdir()
    for model in MODELS:
        flags = [f"--model-name={model}", "--version=1", f"--handler={HANDLER}", f"--export-path={store}"]
        subprocess.run([PROGRAMS / "torch-model-archiver", *flags], stdout=sys.stderr, check=True)
    return store


def configuration(folder: Path, rest_port: int, grpc_port: int) -> str:
    settings = {
        "ts_open_inference_protocol": "true",
        "service_envelope": "kservev2",
        "inference_address": f"http://{LOOPBACK}:{rest_port}",
        "grpc_inference_address": LOOPBACK,
        "grpc_inference_port": grpc_port,
        "management_address": f"unix:{folder}/management",
        "grpc_management_address": LOOPBACK,
        "grpc_management_port": 0,
        "enable_metrics_api": "false",
        "disable_system_metrics": "true",
        "disable_token_authorization": "true",
        "default_workers_per_model": 1,
        "model_store": make_model_store(folder / "models"),
        "load_models": "all",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def serve(folder: Path) -> None:
    with socket.create_server((LOOPBACK, 0)) as rest, socket.create_server((LOOPBACK, 0)) as grpc:
        rest_port, grpc_port = rest.getsockname()[1], grpc.getsockname()[1]
        (folder / "config.properties").write_text(configuration(folder, rest_port, grpc_port))
    command = [f"{PROGRAMS}/torchserve", "--foreground", "--no-config-snapshots", "--ts-config=config.properties"]
    # Its logs go to the current folder, and its workers' sockets and its process id to the temporary one.
    environment = os.environ | {"TEMP": str(folder), "TMPDIR": str(folder)}
    # No route of the protocol says when a model is ready, so that is read from the log.
    awaited = {
        "Model server started.",
        *(f"-{model}_1 State change WORKER_STARTED -> WORKER_MODEL_LOADED" for model in MODELS),
    }
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, errors="replace") as server:
        assert server.stdout is not None
        for line in server.stdout:
            sys.stderr.write(line)
            if awaited and "Backend worker process died" in line:
                # TorchServe would try again for ever. The caller stops it on reading this.
                print("a worker could not load its model", flush=True)
            if seen := {text for text in awaited if text in line}:
                awaited -= seen
                if not awaited:
                    print(f"ready rest=http://{LOOPBACK}:{rest_port} grpc={LOOPBACK}:{grpc_port}", flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
