"""Serves Triton's repository through the REST and gRPC front ends in NVIDIA's tritonfrontend package.

That package and tritonserver hold bindings only, so the core and the Python backend are those of nvidia-pytriton.
Takes a folder to work in, and then the flags of the other Triton's server.py that load models.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

from ci.processes import LOOPBACK, announce_free_ports
from conformance.servers.triton.server import HERE, environment_for, make_backends

GLIBC = Path(sys.prefix, "x86_64-conda-linux-gnu/sysroot/lib64")


def restart_on_newer_glibc(folder: Path) -> None:
    """The Python backend's stubs inherit the environment but not this loader, and stay on the machine's glibc."""
    environment = os.environ | environment_for(folder)
    loader = GLIBC / "ld-linux-x86-64.so.2"
    libraries = f"{GLIBC}:{environment['LD_LIBRARY_PATH']}"
    os.execve(loader, [str(loader), "--library-path", libraries, *sys.orig_argv, "--restarted"], environment)


def serve(folder: Path, models: list[str], complete_configs: bool) -> None:
    # The bindings name one function that the older core lacks. It sets a callback for logs, and is not called here.
    sys.setdlopenflags(os.RTLD_LAZY)
    import tritonserver
    from tritonfrontend import KServeGrpc, KServeHttp

    rest_port, grpc_port = announce_free_ports()
    core = tritonserver.Server(
        model_repository=str(HERE / "model_repository"),
        model_control_mode=tritonserver.ModelControlMode.EXPLICIT,
        startup_models=models,
        strict_model_config=not complete_configs,
        backend_directory=str(make_backends(folder / "backends")),
        backend_configuration={"python": {"shm-region-prefix-name": folder.name}},
        metrics=False,
        log_warn=True,
    ).start()
    with (
        KServeHttp(core, KServeHttp.Options(address=LOOPBACK, port=rest_port)),
        KServeGrpc(core, KServeGrpc.Options(address=LOOPBACK, port=grpc_port)),
    ):
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--load-model", action="append", default=[])
    parser.add_argument("--disable-auto-complete-config", action="store_true")
    parser.add_argument("--restarted", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.restarted:
        restart_on_newer_glibc(options.folder)
    serve(options.folder, options.load_model, not options.disable_auto_complete_config)


if __name__ == "__main__":
    main()
