"""Times `oipcheck conform` on the mock and the real servers, and holds docs/servers.md against its verdicts.

The column of a server that is not named stays as it is.
"""

import argparse
import statistics
import sys
import time
from typing import Any

from ci.generated import refresh
from ci.processes import conform_with_report, mock
from conformance.servers.real_servers import ECHO_MODELS, conform_runs, started
from conformance.servers.verdicts import PAGE, whole_table

MOCK_MODELS = ["--model", "echo", "fp32_identity", "--echo"]


def measure(name: str, flags: list[str], runs: int) -> Any:
    reports, seconds = [], []
    for _ in range(runs):
        start = time.perf_counter()
        result, report = conform_with_report(*flags)
        seconds.append(time.perf_counter() - start)
        if result.returncode > 1:
            sys.exit(f"{name}: {result.stderr}")
        reports.append(report)
    if any(report["rules"] != reports[0]["rules"] for report in reports):
        sys.exit(f"{name}: the verdicts change from run to run")
    probes = len(reports[0]["cases"]) - reports[0]["summary"]["skipped"]
    print(f"{name:<22}{probes:>5} probes{statistics.median(seconds):>7.2f} s", flush=True)
    return reports[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update the page")
    parser.add_argument("--runs", type=int, default=1, help="for each server; the time shown is the median")
    for name in ECHO_MODELS:
        parser.add_argument(f"--{name}", metavar="PYTHON", help="has that server's packages")
    options = parser.parse_args()
    pythons = {name: python for name in ECHO_MODELS if (python := getattr(options, name))}
    if not pythons:
        parser.error("name the Python of at least one server")

    with mock() as server:
        measure("mock echo", [*server.flags, *MOCK_MODELS], options.runs)
    reports = {}
    for name, python in pythons.items():
        with started(name, python) as server:
            runs = conform_runs(name, server)
            reports[name] = [measure(f"{name} {kind}", flags, options.runs) for kind, flags in runs.items()]
    difference = refresh(PAGE, whole_table(reports), options.write)
    if difference and not options.write:
        sys.exit(f"{difference}docs/servers.md is out of date; run ci/servers --write")


if __name__ == "__main__":
    main()
