"""Scores `oipcheck conform`: the planted faults that it catches, and its alarms on legal servers.

Run it with the Python of ci/requirements/tritonclient.txt. OIPCHECK names the program.
"""

import argparse
import concurrent.futures
import dataclasses
import subprocess
import sys
import time

from ci.processes import conform_with_report, serving
from conformance.servers.planted.catalogue import FAULTS, MODELS, ODDITIES

CLEAN = "clean"
PASS_MARK = 0.85
NO_VERDICT = 2  # The exit status of a run that could not try the model.


@dataclasses.dataclass
class Run:
    name: str  # Of the fault or oddity.
    model: str
    status: int | None = None  # None if oipcheck hung or left no report.
    rules: tuple[str, ...] = ()  # Those with a failure or a warning.
    error: str = ""

    @property
    def is_alarm(self) -> bool:
        """Whether a run on a legal server found something, or did not end well. Having no verdict is no alarm."""
        return bool(self.rules) or self.status not in {0, NO_VERDICT}

    def __str__(self) -> str:
        return f"{self.name} on {self.model}, exit {self.status}: {' '.join(self.rules)} {self.error}".rstrip(": ")


def conform(name: str, model: str) -> Run:
    """One run, on a server of its own."""
    switch = [] if name == CLEAN else ["--fault" if name in FAULTS else "--oddity", name]
    strict = [] if name in FAULTS else ["--strict"]
    with serving(sys.executable, "-m", "conformance.servers.planted.server", *switch) as server:
        try:
            result, report = conform_with_report(*server.flags, "--model", model, "--timeout", "5", *strict)
        except (subprocess.TimeoutExpired, FileNotFoundError) as error:
            return Run(name, model, error=f"({type(error).__name__})")
    rules = {finding["rule"] for case in report["cases"] for finding in case["findings"]}
    return Run(name, model, result.returncode, tuple(sorted(rules)), report.get("error") or "")


def tally(title: str, runs: list[Run]) -> str:
    caught = [run for run in runs if run.rules]
    return f"{title}: caught {len(caught)} of {len(runs)}, {sum(run.status == 1 for run in caught)} with exit 1"


def print_faults(runs: list[Run], quiet: bool) -> None:
    for area in dict.fromkeys(FAULTS[run.name].area for run in runs):
        in_area = [run for run in runs if FAULTS[run.name].area == area]
        print(tally(area, in_area))
        for run in [] if quiet else in_area:
            print(f"  {'caught' if run.rules else 'MISSED'} {run}")
    print(tally("All faults", runs))


def print_alarms(runs: list[Run], quiet: bool) -> None:
    alarms = [run for run in runs if run.is_alarm]
    raised, tried = ({run.name for run in each} for each in (alarms, runs))
    print(f"Alarms: {len(alarms)} in {len(runs)} runs, on {len(raised)} of {len(tried)} legal servers")
    for run in [] if quiet else alarms:
        print(f"  ALARM {run}")
    undecided = [run for run in runs if run.status == NO_VERDICT]
    print(f"No verdict: {len(undecided)} of those runs")
    for run in [] if quiet else undecided:
        print(f"  {run}")


def main() -> int:
    names = [*FAULTS, CLEAN, *ODDITIES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=f"faults, oddities or '{CLEAN}'"
    )
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="runs on each model of a legal server")
    parser.add_argument("--jobs", type=int, default=3, metavar="N", help="runs at a time")
    parser.add_argument("--quiet", action="store_true", help="print only counts, and no names")
    arguments = parser.parse_args()

    plan = []
    for name in arguments.only:
        if name in FAULTS:
            plan.append((name, FAULTS[name].model))
        else:
            plan += [(name, model) for model in (MODELS if name == CLEAN else ODDITIES[name].models)] * arguments.runs
    began = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        runs = list(pool.map(lambda each: conform(*each), plan))
    faulty, legal = [run for run in runs if run.name in FAULTS], [run for run in runs if run.name not in FAULTS]
    print_faults(faulty, arguments.quiet)
    print_alarms(legal, arguments.quiet)
    print(f"{len(runs)} runs took {time.monotonic() - began:.0f} s")
    enough = sum(bool(run.rules) for run in faulty) >= PASS_MARK * len(faulty)
    return 0 if enough and not any(run.is_alarm for run in legal) else 1


if __name__ == "__main__":
    sys.exit(main())
