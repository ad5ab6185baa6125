"""The HTTP front end: framing, compression and routes."""

import gzip
import http.server
import json
import re
import socketserver
import sys
import urllib.parse
import zlib
from typing import Any

from conformance.servers.planted import metadata, rest_bodies
from conformance.servers.planted.engine import Engine
from conformance.servers.planted.messages import Input, Refusal, Request, die, from_bytes

LENGTH_HEADER = "Inference-Header-Content-Length"
MODEL_PATH = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?(?:/(ready|config|infer))?")
REPOSITORY_PATH = re.compile(r"/v2/repository/models/[^/]+/(un)?load")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, engine: Engine) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.engine = engine

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves one connection."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def setup(self) -> None:
        super().setup()
        self.engine, self.on = self.server.engine, self.server.engine.on
        self.lingering_body = b""
        self.lingering_length: str | None = None

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.close_connection = True
        self.send_json({"error": message or "The request is not valid HTTP."}, code)

    def serve(self) -> None:
        path = urllib.parse.unquote(self.path.partition("?")[0])
        found = MODEL_PATH.fullmatch(path)
        try:
            if found and "404-leaves-body" in self.on:
                self.engine.model(found[1])
            body = self.read_body()
            if found:
                self.serve_model(found[1], found[2] or "", found[3], body)
            else:
                self.serve_server(path, body)
        except Refusal as refusal:
            if found and found[3] == "infer":
                self.engine.refused(found[1])
            self.close_connection |= "closes-after-error" in self.on
            self.send_json({"error": str(refusal)}, refusal.status)

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = serve

    def expect(self, method: str) -> None:
        if self.command != method:
            raise Refusal(f"This path takes {method}.", 405)

    def serve_server(self, path: str, body: bytes) -> None:
        if path in {"/v2/health/live", "/v2/health/ready"}:
            self.expect("GET")
            self.send_health({path.rpartition("/")[2]: True})
        elif path in {"/v2", "/v2/"}:
            self.expect("GET")
            self.send_json(metadata.of_server(self.on))
        elif path == "/v2/repository/index":
            self.expect("POST")
            only_ready = rest_bodies.field(rest_bodies.parse(body or b"{}"), "ready", bool)
            self.send_json(metadata.index(self.engine, only_ready))
        elif REPOSITORY_PATH.fullmatch(path):
            raise Refusal("Explicit model control is disabled.", 503)
        else:
            raise Refusal("There is no such path.", 404)

    def serve_model(self, name: str, version: str, action: str | None, body: bytes) -> None:
        self.expect("POST" if action == "infer" else "GET")
        self.engine.model(name, version)
        if action == "infer":
            self.infer(name, version, body)
        elif action == "ready":
            self.send_health({"name": "classifier" if "ready-names-first-model" in self.on else name, "ready": True})
        elif action == "config":
            self.send_json(metadata.configuration(self.engine, name, version))
        else:
            self.send_json(metadata.of_model(self.engine, name, version) | {"properties": metadata.PROPERTIES})

    def read_body(self) -> bytes:
        if "chunked" in self.headers.get("Transfer-Encoding", "").lower():
            body = self.read_chunks()
            if "refuses-chunks" in self.on:
                raise Refusal("A request needs a Content-Length.", 411)
        else:
            body = self.rfile.read(self.size(self.headers.get("Content-Length", "0"), 10))
        coding = self.headers.get("Content-Encoding", "identity").lower()
        if coding != "identity":
            body = self.inflate(body, coding)
        if len(body) > self.engine.max_body:
            raise Refusal("The request is too large.", 413)
        return body

    def size(self, text: str, base: int) -> int:
        if not re.fullmatch("[0-9]{1,8}" if base == 10 else "0*[0-9a-fA-F]{1,7}", text.strip()):
            self.close_connection = True
            raise Refusal("A length is malformed or too large.")
        return int(text, base)

    def read_chunks(self) -> bytes:
        chunks: list[bytes] = []
        while True:
            if "last-chunk-unread" in self.on and chunks and self.rfile.peek(3)[:3] == b"0\r\n":  # type: ignore[attr-defined]
                return b"".join(chunks)
            size = self.size(self.rfile.readline(1024).partition(b";")[0].decode("latin-1"), 16)
            if not size:
                break
            chunks.append(self.rfile.read(size))
            self.rfile.readline(2)
        while self.rfile.readline(1024).strip():
            pass  # Trailers mean nothing here.
        return b"".join(chunks)

    def inflate(self, body: bytes, coding: str) -> bytes:
        if coding not in {"gzip", "deflate"} or "refuses-compression" in self.on:
            raise Refusal("The server does not take this Content-Encoding.", 415)
        try:
            return gzip.decompress(body) if coding == "gzip" else zlib.decompress(body)
        except (zlib.error, OSError, EOFError) as error:
            if "bad-gzip-kills" in self.on:
                die()
            raise Refusal("The compressed body is corrupt.") from error

    def json_length(self, body: bytes) -> int | None:
        length = self.headers.get(LENGTH_HEADER)
        if "header-case" in self.on and LENGTH_HEADER not in list(self.headers):
            length = None
        if "length-header-lingers" in self.on:
            length, self.lingering_length = length or self.lingering_length, length
        if length is None:
            return None
        if "no-binary" in self.on:
            raise Refusal("The server has no binary tensor extension.")
        if not re.fullmatch("[0-9]{1,9}", length.strip()) or int(length) > len(body):
            raise Refusal(f"{LENGTH_HEADER} does not fit the body.")
        return int(length)

    def raw_request(self, name: str, version: str, body: bytes) -> Request:
        """A request whose whole body is the model's only input, as one row."""
        inputs = self.engine.model(name).inputs
        if len(inputs) != 1:
            raise Refusal("A raw binary request needs a model with one input.")
        ((tensor, (datatype, declared)),) = inputs.items()
        prefix = len(body).to_bytes(4, "little") if datatype == "BYTES" else b""
        flat = from_bytes(datatype, prefix + body, self.on)
        shape = [1, *(len(flat) if size < 0 else size for size in declared[1:])]
        return Request(name, version, "", "binary", [Input(tensor, datatype, shape, flat)], [], {})

    def infer(self, name: str, version: str, body: bytes) -> None:
        on, length = self.on, self.json_length(body)
        lingering, self.lingering_body = self.lingering_body, b""
        text, tail = (body, b"") if length is None else (body[:length], body[length:])
        if "body-past-64k" in on:
            tail = tail[: max(0, 2**16 - len(text))].ljust(len(tail), b"\0")
        if "inflates-one-block" in on and "Content-Encoding" in self.headers:
            tail = tail[: max(0, 2**12 - len(text))].ljust(len(tail), b"\0")
        try:
            if length == 0:
                request, binary = self.raw_request(name, version, tail), {"": True}
            else:
                request, binary = rest_bodies.decode(name, version, lingering + text, tail, on)
        except rest_bodies.BrokenJson:
            if "bad-json-lingers" in on and not lingering:
                self.lingering_body = text
            raise
        self.send_inference(*rest_bodies.encode(self.engine.infer(request), binary, on))

    def reply_coding(self) -> str | None:
        weights = {}
        for each in self.headers.get("Accept-Encoding", "").lower().split(","):
            if found := re.fullmatch(r"\s*(gzip|deflate)\s*(?:;\s*q=([01](?:\.\d*)?))?\s*", each):
                weights[found[1]] = 1.0 if "gzip-despite-q0" in self.on else float(found[2] or 1)
        best = max(weights, key=weights.__getitem__, default=None)
        return best if best and weights[best] and "refuses-compression" not in self.on else None

    def send_inference(self, text: bytes, tail: bytes | None) -> None:
        body, length = text + (tail or b""), len(text)
        headers = {"Content-Type": "application/json" if tail is None else "application/octet-stream"}
        if coding := self.reply_coding():
            window = 31 if coding == "gzip" or "deflate-is-gzip" in self.on else 15
            body, headers["Content-Encoding"] = zlib.compress(body, 1, window), coding
            if "compressed-header-length" in self.on:
                length = len(zlib.compress(text, 1, window))
        if tail is not None:
            headers[LENGTH_HEADER] = str(length)
        self.send(200, body[: 2**16] if "reply-past-64k" in self.on else body, headers)

    def send_health(self, value: Any) -> None:
        if "empty-health" in self.on:
            self.send(200, b"", {})
        else:
            self.send_json(value)

    def send_json(self, value: Any, status: int = 200) -> None:
        self.send(status, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        if self.close_connection:
            headers["Connection"] = "close"
        if "chunked-replies" in self.on:
            chunks = [body[start : start + 100] for start in range(0, len(body), 100)]
            body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
            headers = {name.lower(): value for name, value in headers.items()} | {"transfer-encoding": "chunked"}
        else:
            headers["Content-Length"] = str(len(body))
        lines = [f"HTTP/1.1 {status} {http.HTTPStatus(status).phrase}", *map(": ".join, headers.items()), "", ""]
        self.wfile.write("\r\n".join(lines).encode() + body)
