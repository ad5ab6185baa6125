"""An inference server whose models are not echoes. It keeps to the protocol unless a fault is switched on."""

import argparse
import contextlib
import threading
from collections.abc import Iterable, Iterator

from conformance.servers.planted import grpc_service, rest
from conformance.servers.planted.catalogue import FAULTS, ODDITIES
from conformance.servers.planted.engine import Engine


@contextlib.contextmanager
def running(switches: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Serves in this process, and gives the addresses for REST and gRPC."""
    engine = Engine(frozenset(switches))
    grpc_server, grpc_port = grpc_service.start(engine)
    with rest.Server(engine) as rest_server:
        threading.Thread(target=rest_server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{rest_server.server_address[1]}", f"127.0.0.1:{grpc_port}"
        finally:
            grpc_server.stop(None)
            rest_server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS, metavar="NAME")
    parser.add_argument("--oddity", action="append", default=[], choices=ODDITIES, metavar="NAME")
    arguments = parser.parse_args()
    with running(arguments.fault + arguments.oddity) as (rest_address, grpc_address):
        print(f"ready rest=http://{rest_address} grpc={grpc_address}", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
