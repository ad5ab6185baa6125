"""The accumulator: its slots, and the state of each sequence."""

import threading
import time

from conformance.servers.planted.messages import Refusal, Request, Switches
from conformance.servers.planted.models import digest

Id = int | str
FIRST_STATE = 17


def controls(request: Request) -> tuple[Id, bool, bool]:
    """The sequence's id, and the start and end flags."""
    sequence = request.parameters.get("sequence_id", 0)
    start, end = (request.parameters.get(flag, False) for flag in ("sequence_start", "sequence_end"))
    if not (isinstance(sequence, str) or (type(sequence) is int and 0 <= sequence < 2**64)):
        raise Refusal("sequence_id must be an unsigned integer or a string.")
    if not (isinstance(start, bool) and isinstance(end, bool)):
        raise Refusal("sequence_start and sequence_end must be booleans.")
    return sequence, start, end


class Sequences:
    def __init__(self, slots: int, on: Switches) -> None:
        self.slots, self.on = slots, on
        self.idle_seconds = 0.25 if "short-idle" in on else 3.0
        self.changed = threading.Condition()
        self.last_step: dict[Id, float] = {}  # Of the sequences that hold a slot.
        self.states: dict[Id, int] = {}
        self.ended: set[Id] = set()
        self.endings = 0
        self.left_behind = FIRST_STATE

    def key(self, sequence: Id) -> Id:
        if "one-state" in self.on:
            return 0
        if isinstance(sequence, str):
            return sequence[:16] if "string-ids-cut" in self.on else sequence
        return sequence % 2**32 if "ids-of-32-bits" in self.on else sequence

    def step(self, request: Request, value: int) -> int:
        sequence, start, end = controls(request)
        if not sequence:
            raise Refusal("A request to this model needs a sequence_id.")
        if isinstance(sequence, str) and self.on & {"integer-ids-only", "state-from-id"}:
            raise Refusal("This model takes only integer sequence ids.")
        key = self.key(sequence)
        with self.changed:
            self.expire()
            if start:
                self.begin(sequence)
            elif sequence not in self.last_step and sequence not in self.ended:
                raise Refusal("The first request of a sequence needs sequence_start.")
            self.last_step[sequence] = time.monotonic()
            state = self.states.get(key, FIRST_STATE)
            if "pipelined-steps-race" in self.on and request.streamed and not start:
                self.changed.wait(0.002)  # The lock is let go while the model runs.
            self.states[key] = state = (state * 31 + value + 7) % 1_000_003
            if end:
                self.finish(sequence)
            return state

    def begin(self, sequence: Id) -> None:
        live = sequence in self.last_step
        while not live and len(self.last_step) >= self.slots:
            if "refuses-when-full" in self.on or not self.slots:
                raise Refusal("No sequence slot is free.", 503)
            self.changed.wait(0.05)
            self.expire()
        if ("restart-keeps-state" in self.on and live) or ("state-outlives-end" in self.on and not live):
            return
        first = digest(str(sequence).encode()) % 1000 if "state-from-id" in self.on else FIRST_STATE
        self.states[self.key(sequence)] = self.left_behind if "slot-not-cleared" in self.on else first

    def finish(self, sequence: Id) -> None:
        self.last_step.pop(sequence, None)
        self.left_behind = self.states[self.key(sequence)]
        if "step-after-end" in self.on:
            self.ended.add(sequence)
        elif "end-wipes-others" in self.on:
            self.states.clear()
        elif "state-outlives-end" not in self.on:
            del self.states[self.key(sequence)]
        self.endings += 1
        if "slots-leak" in self.on and self.endings % 4 == 0:
            self.slots = max(0, self.slots - 1)
        self.changed.notify_all()

    def expire(self) -> None:
        for sequence, last in list(self.last_step.items()):
            if time.monotonic() - last > self.idle_seconds:
                del self.last_step[sequence]
                self.states.pop(self.key(sequence), None)

    def step_refused(self, request: Request) -> None:
        if "refusal-drops-state" in self.on:
            with self.changed:
                self.states.pop(self.key(controls(request)[0]), None)
