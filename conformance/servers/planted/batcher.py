"""Dynamic batching for the ranker: callers wait briefly, and run together padded to one length."""

import dataclasses
import threading
import time

import numpy as np

from conformance.servers.planted.messages import Array, Refusal, Reply, Switches, die
from conformance.servers.planted.models import rank

DELAY_SECONDS = 0.003


@dataclasses.dataclass
class Job:
    signal: Array
    wanted: list[str]
    reply: Reply
    refusal: Refusal | None = None
    done: threading.Event = dataclasses.field(default_factory=threading.Event)


class Batcher:
    def __init__(self, max_rows: int, on: Switches) -> None:
        self.max_rows, self.on = max_rows, on
        self.lock = threading.Lock()
        self.waiting: list[Job] = []
        self.shared_batches = 0

    def run(self, job: Job) -> None:
        """Fills in the job's reply. The first caller of a batch waits for others, and then runs it."""
        with self.lock:
            if sum(len(each.signal) for each in [*self.waiting, job]) > self.max_rows:
                self.waiting = []
            batch = self.waiting
            batch.append(job)
        if batch[0] is job:
            time.sleep(DELAY_SECONDS)
            with self.lock:
                if self.waiting is batch:
                    self.waiting = []
            try:
                self.execute(batch)
            finally:
                for each in batch:
                    each.done.set()
        job.done.wait()
        if job.refusal:
            raise job.refusal

    def neighbour_refused(self) -> None:
        with self.lock:
            for job in self.waiting:
                if "invalid-neighbour-kills" in self.on:
                    die()
                if "invalid-fails-batch" in self.on:
                    job.refusal = Refusal("The batch holds an invalid request.")

    def execute(self, batch: list[Job]) -> None:
        on = self.on
        widths = [job.signal.shape[1] for job in batch]
        if "unequal-lengths-fail" in on and len(set(widths)) > 1:
            for job in batch:
                job.refusal = Refusal("The inputs of the batch could not be joined.", 500)
            return
        width = max(1, *widths)
        padded = np.concatenate([np.pad(job.signal, [(0, 0), (0, width - job.signal.shape[1])]) for job in batch])
        results = rank(padded, np.repeat(widths, [len(job.signal) for job in batch]), on)
        start = 0
        for job, own_width in zip(batch, widths, strict=True):
            outputs = {name: array[start : start + len(job.signal)] for name, array in results.items()}
            outputs["relevance"] = outputs["relevance"][:, : max(widths) if "padding-returned" in on else own_width]
            job.reply.outputs = outputs
            start += min(1, len(job.signal)) if "one-row-offsets" in on else len(job.signal)
            if "first-callers-outputs" in on:
                job.wanted = batch[0].wanted
        first, last = batch[0].reply, batch[-1].reply
        if "first-callers-id" in on and len(batch) >= 3:
            last.id = first.id
        if "rare-swap" in on and len(batch) > 1:
            with self.lock:
                self.shared_batches += 1
                if self.shared_batches % 20 == 0:
                    first.outputs, last.outputs = last.outputs, first.outputs
