"""A client of the routes that control a mock. Any thread may use it."""

from __future__ import annotations

import http.client
import json
import ssl
from typing import Any
from urllib.parse import urlsplit

from .errors import OipcheckError
from .mock_process import MockProcess
from .stubs import StubBody

_SECONDS_TO_ANSWER = 120
_LOG_BYTES_SHOWN = 4000


class Control:
    def __init__(self, process: MockProcess) -> None:
        self._process = process
        self._url = urlsplit(process.rest_url)

    def add_stub(self, stub: StubBody) -> str:
        __tracebackhide__ = True
        headers = {"Inference-Header-Content-Length": str(len(stub.json))}
        return str(self.call("POST", "/oipcheck/stubs", stub.json + stub.binary, headers)["id"])

    def call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        timeout: float | None = _SECONDS_TO_ANSWER,
    ) -> Any:
        """Returns the reply's JSON. A refusal becomes an OipcheckError with the mock's own words."""
        __tracebackhide__ = True
        # A connection that was kept open would be closed by the mock while the test stands at a breakpoint.
        connection = self._connect(timeout)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            reply = json.loads(response.read() or "{}")
        except (OSError, http.client.HTTPException) as error:
            ending = self._process.ending(seconds=1) or f"does not answer {method} {path} ({error})"
            log = self._process.log(max(0, self._process.log_size() - _LOG_BYTES_SHOWN))
            raise OipcheckError(f"the mock {ending}\n{log}".rstrip()) from None
        finally:
            connection.close()
        if response.status >= http.HTTPStatus.BAD_REQUEST:
            raise OipcheckError(reply.get("error", f"the mock answers {method} {path} with {response.status}"))
        return reply

    def _connect(self, timeout: float | None) -> http.client.HTTPConnection:
        if self._url.scheme == "http":
            return http.client.HTTPConnection(self._url.netloc, timeout=timeout)
        # The peer is our own child, whose certificate was made for the client under test.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return http.client.HTTPSConnection(self._url.netloc, timeout=timeout, context=context)
