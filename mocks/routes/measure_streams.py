"""Measures how well the mock keeps the pace of many token streams at once, beside that of a single one."""

import dataclasses
import json
import re
import selectors
import socket
import time
from pathlib import Path

from ci.processes import Server, mock

EVENTS_PER_SECOND = 50
SECONDS = 30
CROWD = 500


@dataclasses.dataclass
class Stream:
    count: int = 0
    # These are the times at which the first event came, and then every fiftieth.
    marks: list[float] = dataclasses.field(default_factory=list)


def resident_megabytes(server: Server) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]) / 1024


def open_stream(server: Server, number: int) -> socket.socket:
    options = {"max_tokens": EVENTS_PER_SECOND * SECONDS + 1, "tokens_per_second": EVENTS_PER_SECOND}
    body = json.dumps({"text_input": str(number), "parameters": options})
    host, port = server.rest.split(":")
    connection = socket.create_connection((host, int(port)))
    head = f"POST /v2/models/seeded_text/generate_stream HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}"
    connection.sendall(f"{head}\r\n\r\n{body}".encode())
    return connection


def read_ready_streams(selector: selectors.BaseSelector, patience: float | None) -> None:
    for key, _ in selector.select(patience):
        connection, stream = key.data
        piece = connection.recv(1 << 16)
        for _ in range(piece.count(b"\n\n")):
            if stream.count % EVENTS_PER_SECOND == 0:
                stream.marks.append(time.perf_counter())
            stream.count += 1
        if not piece:
            selector.unregister(connection)
            connection.close()


def measure(count: int) -> str:
    streams = [Stream() for _ in range(count)]
    with mock() as server, selectors.DefaultSelector() as selector:
        for number, stream in enumerate(streams):
            connection = open_stream(server, number)
            selector.register(connection, selectors.EVENT_READ, (connection, stream))
            read_ready_streams(selector, 0)
        memory: list[float] = []
        while selector.get_map():
            read_ready_streams(selector, None)
            if len(memory) < len(streams[0].marks):
                memory.append(resident_megabytes(server))
    if {stream.count for stream in streams} != {EVENTS_PER_SECOND * SECONDS + 1}:
        raise RuntimeError("a stream lacks events")
    whole = max(abs((stream.marks[-1] - stream.marks[0]) / SECONDS - 1) for stream in streams)
    second = max(abs(stream.marks[i + 1] - stream.marks[i] - 1) for stream in streams for i in range(SECONDS))
    return f"| {count} | {whole:.2%} | {second:.1%} | {memory[2]:.1f} MiB | {memory[-2]:.1f} MiB |"


if __name__ == "__main__":
    print("| Streams | The worst stream's pace is off by | In its worst second | Memory after 2 s | After 29 s |")
    print("|--:|--:|--:|--:|--:|", measure(1), measure(CROWD), sep="\n")
