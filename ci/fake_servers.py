"""Loopback servers for the Python tests. They stand in front of the mock, or in for a server that misbehaves."""

import contextlib
import dataclasses
import http.client
import http.server
import json
import select
import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ci.processes import DEADLINE_SECONDS, LOOPBACK


class QuietServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # Clients hang up on these servers all the time.
            super().handle_error(request, client_address)


@contextlib.contextmanager
def listening(handler: type[socketserver.BaseRequestHandler]) -> Iterator[str]:
    with QuietServer((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{LOOPBACK}:{server.server_address[1]}"
        finally:
            server.shutdown()


@dataclasses.dataclass
class Answer:
    status: int
    body: Any  # Bytes, or a value for JSON.
    headers: dict[str, str] = dataclasses.field(default_factory=lambda: {"Content-Type": "application/json"})

    def is_plain_json(self) -> bool:
        """Whether it is a success that is neither compressed nor followed by binary data."""
        return self.status == 200 and not {"Content-Encoding", "Inference-Header-Content-Length"} & set(self.headers)


class Call(http.server.BaseHTTPRequestHandler):
    """One HTTP request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    body = b""

    def log_message(self, *arguments: Any) -> None:
        pass

    def read_body(self) -> None:
        """Afterwards the headers describe the body as it is, with no chunks."""
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") != "chunked":
            return
        while size := int(self.rfile.readline(), 16):
            self.body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        del self.headers["Transfer-Encoding"]

    def send(self, answer: Answer) -> None:
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def forward(self, upstream: str) -> Answer:
        with contextlib.closing(http.client.HTTPConnection(upstream, timeout=DEADLINE_SECONDS)) as connection:
            connection.request(self.command, self.path, self.body or None, dict(self.headers.items()))
            reply = connection.getresponse()
            headers = {name: value for name, value in reply.getheaders() if name.startswith(("Content-", "Inference-"))}
            return Answer(reply.status, reply.read(), headers)

    def stay_silent(self) -> None:
        self.rfile.read()  # Until the client gives up.
        self.close_connection = True

    def send_and_close(self, data: bytes) -> None:
        self.wfile.write(data)
        self.close_connection = True


def http_server(on_call: Callable[[Call], Answer | None]) -> contextlib.AbstractContextManager[str]:
    """Yields HOST:PORT. `on_call` returns the answer, or None if it has dealt with the connection itself."""

    class Handler(Call):
        def do_GET(self) -> None:
            self.read_body()
            if answer := on_call(self):
                self.send(answer)

        do_POST = do_GET

    return listening(Handler)


def relay(
    upstream: str,
    tls: ssl.SSLContext | None = None,
    takes_over: Callable[[socket.socket, bytes], bool] = lambda client, data: False,
) -> contextlib.AbstractContextManager[str]:
    """Passes TCP on, less any TLS. `takes_over` sees what the client sends, and may end the connection."""
    host, port = upstream.split(":")

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                tls.wrap_socket(self.request, server_side=True) if tls else self.request as client,
                socket.create_connection((host, int(port))) as server,
            ):
                other = {client: server, server: client}
                for end in other:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    source = select.select(list(other), [], [])[0][0]
                    data = source.recv(65536)  # More than a TLS record, so none is left where select cannot see it.
                    if not data or (source is client and takes_over(client, data)):
                        return
                    other[source].sendall(data)

    return listening(Handler)
