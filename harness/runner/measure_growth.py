"""Measures how the CPU time and the peak memory of `oipcheck run` grow with ten times the work."""

import dataclasses
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from ci.generated import table
from ci.processes import OIPCHECK

RUNS = 3
MB = 1_000_000
IMAGE_ELEMENTS = 3 * 224 * 224
ONE = "{name: x, datatype: INT32, shape: [1], data: [%d]}"


@dataclasses.dataclass
class Work:
    label: str
    size: int
    fixture: Callable[[int], str]
    wires: tuple[str, ...] = ("direct",)
    known_failures: Callable[[int], str] | None = None


def echo_case(number: int, count: int) -> str:
    tensor = f"{{name: x, datatype: FP32, shape: [{count}], generate: {{seed: {number}}}}}"
    return f"- {{name: case {number}, infer: {{model: echo, inputs: [{tensor}]}}, expect: {{outputs: [{tensor}]}}}}\n"


def echo_cases(cases: int, elements: int) -> str:
    return "cases:\n" + "".join(echo_case(number, elements) for number in range(cases))


def stubs_and_cases(count: int, models: int) -> str:
    """Each case has a stub of its own."""
    stubs, cases = [], []
    for number in range(count):
        model, tensor = f"m{number % models}", ONE % number
        stubs.append(f"- {{model: {model}, match: {{inputs: [{tensor}]}}, respond: {{outputs: [{tensor}]}}}}\n")
        cases.append(f"- {{name: case {number}, infer: {{model: {model}, inputs: [{tensor}]}}}}\n")
    return "".join(["stubs:\n", *stubs, "cases:\n", *cases])


def failing_cases(count: int) -> str:
    step = f"infer: {{model: echo, inputs: [{ONE % 1}]}}, expect: {{error: true}}"
    return "cases:\n" + "".join(f"- {{name: case {number}, {step}}}\n" for number in range(count))


def an_entry_for_each(count: int) -> str:
    return "known_failures:\n" + "".join(
        f"- {{pattern: '*/case-{number}/*', reason: known}}\n" for number in range(count)
    )


def open_sequences(count: int) -> str:
    model = "{name: m, backend: echo, max_batch_size: 1, sequence_batching: {oldest: {max_candidate_sequences: 10000}}}"
    row = "{name: x, datatype: INT32, shape: [1, 1], data: [1]}"
    steps = (
        f"  - infer: {{model: m, parameters: {{sequence_id: {number + 1}, sequence_start: true}}, inputs: [{row}]}}\n"
        for number in range(count)
    )
    return f"models: [{model}]\ncases:\n- name: many\n  steps:\n" + "".join(steps)


def measure(arguments: list[str]) -> tuple[float, float]:
    """Seconds of CPU time, and the peak of resident megabytes."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(OIPCHECK, [OIPCHECK, *arguments], os.environ, file_actions=quiet), 0)
    if status != 0:
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MB


def row(work: Work, wire: str, folder: Path) -> list[str]:
    seconds, peaks = [], []
    for size in (work.size, 10 * work.size):
        (folder / "cases.yaml").write_text(work.fixture(size), encoding="utf-8")
        arguments = ["run", str(folder / "cases.yaml"), "--wire", wire, "--timeout", "300"]
        if work.known_failures:
            (folder / "known.yaml").write_text(work.known_failures(size), encoding="utf-8")
            arguments += ["--known-failures", str(folder / "known.yaml")]
        runs = [measure(arguments) for _ in range(RUNS)]
        seconds.append(statistics.median(run[0] for run in runs))
        peaks.append(max(run[1] for run in runs))
    growth = f"{seconds[1] / seconds[0]:.1f}"
    return [work.label, f"`{wire}`", *(f"{each:.2f}" for each in seconds), growth, *(f"{each:,.0f}" for each in peaks)]


def main() -> None:
    forms = ("direct", "rest-binary", "grpc-raw", "grpc-typed")
    works = [
        Work("1,000 small cases", 1_000, lambda count: echo_cases(count, 16), forms),
        Work("100 cases with an image each", 100, lambda count: echo_cases(count, IMAGE_ELEMENTS)),
        Work("1,000 cases and stubs of one model", 1_000, lambda count: stubs_and_cases(count, 1)),
        Work("1,000 cases and stubbed models", 1_000, lambda count: stubs_and_cases(count, count)),
        Work("1,000 cases and known failures", 1_000, failing_cases, known_failures=an_entry_for_each),
        Work("1,000 open sequences", 1_000, open_sequences),
        Work("One tensor of 25 MB", 25, lambda size: echo_cases(1, size * MB // 4), forms),
    ]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(work, wire, Path(folder)) for work in works for wire in work.wires]
    print(table(["Work", "Form", "CPU seconds", "At 10x", "Growth", "Peak MB", "At 10x"], rows))


if __name__ == "__main__":
    main()
