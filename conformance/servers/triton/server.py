"""Serves the repository beside this file from the tritonserver in NVIDIA's nvidia-pytriton package.

Takes a folder to work in, and then flags for tritonserver. No model is loaded unless they say so.
"""

import importlib.metadata
import os
import sys
import sysconfig
from pathlib import Path

from ci.processes import LOOPBACK, announce_free_ports

HERE = Path(__file__).parent
PACKAGE = Path(str(importlib.metadata.distribution("nvidia-pytriton").locate_file("pytriton/tritonserver")))


def make_backends(folder: Path) -> Path:
    """The package keeps the Python backend apart from its stubs, of which it has one for each Python."""
    (folder / "python").mkdir(parents=True)
    for source in (PACKAGE / "backends/python", PACKAGE / "python_backend_stubs" / sysconfig.get_python_version()):
        for file in source.iterdir():
            (folder / "python" / file.name).symlink_to(file)
    return folder


def library_path(folder: Path) -> str:
    """The package has renamed the library that backends link to."""
    libraries = PACKAGE.parent.parent / "nvidia_pytriton.libs"
    (folder / "libtritonserver.so").symlink_to(next(libraries.glob("libtritonserver-*")))
    return f"{sysconfig.get_config_var('LIBDIR')}:{libraries}:{folder}"


def environment_for(folder: Path) -> dict[str, str]:
    return {
        "LD_LIBRARY_PATH": library_path(folder),
        "PYTHONDONTWRITEBYTECODE": "1",
        # The stub's interpreter takes the packages of the first python3 on the path.
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }


def serve(folder: Path, more_flags: list[str]) -> None:
    rest_port, grpc_port = announce_free_ports()
    flags = {
        "model-repository": HERE / "model_repository",
        "model-control-mode": "explicit",
        "backend-directory": make_backends(folder / "backends"),
        "http-address": LOOPBACK,
        "http-port": rest_port,
        "grpc-address": LOOPBACK,
        "grpc-port": grpc_port,
        "backend-config": f"python,shm-region-prefix-name={folder.name}",
        "allow-metrics": "false",
        "exit-timeout-secs": 1,
    }
    program = PACKAGE / "bin/tritonserver"
    words = [f"--{name}={value}" for name, value in flags.items()]
    os.execve(program, [str(program), *words, *more_flags], os.environ | environment_for(folder))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), sys.argv[2:])
