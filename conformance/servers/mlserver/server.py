"""Serves the echo model beside this file with `mlserver start`."""

import json
import os
import shutil
import sys
from pathlib import Path

from ci.processes import LOOPBACK, announce_free_ports


def serve(folder: Path) -> None:
    rest_port, grpc_port = announce_free_ports()
    settings = {"host": LOOPBACK, "http_port": rest_port, "grpc_port": grpc_port, "metrics_endpoint": None}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps({"name": "echo", "implementation": "echo_model.Echo"}))
    shutil.copy(Path(__file__).with_name("echo_model.py"), folder)
    os.chdir(folder)  # It makes its own folders in the current one.
    program = Path(sys.executable).with_name("mlserver")
    os.execv(program, [str(program), "start", str(folder)])


if __name__ == "__main__":
    serve(Path(sys.argv[1]).resolve())
