"""Serves the echo models beside this file from the tritonserver in NVIDIA's nvidia-pytriton package."""

import importlib.metadata
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from ci.processes import LOOPBACK, announce_free_ports

HERE = Path(__file__).parent
PACKAGE = Path(str(importlib.metadata.distribution("nvidia-pytriton").locate_file("pytriton/tritonserver")))


def make_repository(folder: Path) -> Path:
    for config in HERE.glob("*.pbtxt"):
        version = folder / config.stem / "1"
        version.mkdir(parents=True)
        shutil.copy(config, version.parent / "config.pbtxt")
        shutil.copy(HERE / "model.py", version)
    return folder


def make_backends(folder: Path) -> Path:
    """The package keeps the Python backend apart from its stubs, of which it has one for each Python."""
    (folder / "python").mkdir(parents=True)
    for source in (PACKAGE / "backends/python", PACKAGE / "python_backend_stubs" / sysconfig.get_python_version()):
        for file in source.iterdir():
            (folder / "python" / file.name).symlink_to(file)
    return folder


def serve(folder: Path) -> None:
    rest_port, grpc_port = announce_free_ports()
    flags = {
        "model-repository": make_repository(folder / "models"),
        "backend-directory": make_backends(folder / "backends"),
        "http-address": LOOPBACK,
        "http-port": rest_port,
        "grpc-address": LOOPBACK,
        "grpc-port": grpc_port,
        "allow-metrics": "false",
        "exit-timeout-secs": 1,
    }
    program = PACKAGE / "bin/tritonserver"
    environment = os.environ | {
        "LD_LIBRARY_PATH": f"{sysconfig.get_config_var('LIBDIR')}:{PACKAGE.parent.parent / 'nvidia_pytriton.libs'}",
        # The stub's interpreter takes the packages of the first python3 on the path.
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    os.execve(program, [str(program), *(f"--{name}={value}" for name, value in flags.items())], environment)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
