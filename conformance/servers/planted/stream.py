"""One call of ModelStreamInfer."""

import contextlib
import queue
import threading
import time
from collections.abc import Hashable, Iterator
from typing import Any

from tritonclient.grpc import service_pb2

from conformance.servers.planted import grpc_messages
from conformance.servers.planted.engine import Engine
from conformance.servers.planted.messages import Refusal, Reply, Request, die


class Stream:
    """Runs each request on a thread of its own, after the earlier ones of its lane."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.on = engine, engine.on
        self.outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()  # None ends the stream.
        self.lanes: dict[Hashable, threading.Thread] = {}
        self.received = 0
        self.unfinished: set[int] = set()
        self.latest_id = ""
        self.generator_state = [0]

    def responses(self, messages: Iterator[Any], context: Any) -> Iterator[Any]:
        context.add_callback(self.closed)
        threading.Thread(target=self.read, args=(messages,), daemon=True).start()
        while (response := self.outbox.get()) is not None:
            yield response

    def closed(self) -> None:
        if "cancel-kills" in self.on and self.unfinished:
            die()
        self.outbox.put(None)

    def lane(self, message: Any) -> Hashable:
        """The steps of a sequence keep their order, and so do the requests to ordinary models."""
        if message.model_name == "accumulator" and "sequence_id" in message.parameters:
            sequence = message.parameters["sequence_id"]
            return sequence.string_param or str(sequence.int64_param or sequence.uint64_param)
        return self.received if message.model_name == "tokens" or "streams-out-of-order" in self.on else None

    def read(self, messages: Iterator[Any]) -> None:
        with contextlib.suppress(Exception):  # gRPC raises when the client goes away.
            for message in messages:
                self.received += 1
                self.unfinished.add(self.received)
                self.latest_id = message.id
                lane = self.lane(message)
                arguments = message, self.received, self.lanes.get(lane)
                self.lanes[lane] = threading.Thread(target=self.work, args=arguments, daemon=True)
                self.lanes[lane].start()
        if "half-close-drops" not in self.on:
            for thread in self.lanes.values():
                thread.join()
        self.outbox.put(None)

    def work(self, message: Any, number: int, earlier: threading.Thread | None) -> None:
        racing = "pipelined-steps-race" in self.on and message.model_name == "accumulator"
        if earlier:
            earlier.join(0.0005 if racing else None)
        if "streams-out-of-order" in self.on and number % 2:
            time.sleep(0.01)
        try:
            request = grpc_messages.decode(message, self.engine)
            request.streamed = True
            if request.model == "tokens":
                self.send_tokens(request, number)
            else:
                reply = self.engine.infer(request)
                self.unfinished.discard(number)
                self.send(reply, request, final=True)
        except Refusal as refusal:
            self.unfinished.discard(number)
            self.engine.refused(message.model_name)
            about = {"id": "" if "error-without-id" in self.on else message.id}
            self.outbox.put(service_pb2.ModelStreamInferResponse(error_message=str(refusal), infer_response=about))
            if "error-ends-stream" in self.on:
                self.outbox.put(None)
        if earlier:
            earlier.join()

    def send_tokens(self, request: Request, number: int) -> None:
        on = self.on
        held: Reply | None = None  # Each token waits for the next, so that the last one is known.
        state = self.generator_state if "shared-generator" in on else [0]
        for position, reply in enumerate(self.engine.generate(request, state)):
            if "tokens-out-of-order" in on and position == 2 and self.received > 1:
                self.send(reply, request, final=False)
                continue
            if held:
                self.send(held, request, final=False)
            held = reply
        empty = self.engine.blank_reply(request)
        wants_final = request.parameters.get("triton_enable_empty_final_response") is True
        ending = [(held, False)] if held else []
        if held and "final-flag-on-token" in on:
            ending = [(held, True)]
        elif wants_final and not ("one-final-flag" in on and number > 1):
            ending.insert(0 if "early-final-flag" in on else len(ending), (empty, True))
        self.unfinished.discard(number)
        for reply, final in ending:
            self.send(reply, request, final)

    def send(self, reply: Reply, request: Request, final: bool) -> None:
        response = grpc_messages.encode(reply, request.form, self.engine)
        response.parameters["triton_final_response"].bool_param = final
        if "latest-id" in self.on:
            response.id = self.latest_id
        self.outbox.put(service_pb2.ModelStreamInferResponse(infer_response=response))
