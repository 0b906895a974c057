"""Time pgbench and its peer libraries, and print the tables of docs/speed.md. Linux only."""

import argparse
import json
import sys

import pandas as pd

from cases import SECTIONS
from metrics import (
    format_baseline_table,
    format_metric_tables,
    format_phase_table,
    format_task_table,
    save_chart,
)
from peer_environments import OUTPUT_DIRECTORY
from pgbench.utils import machine


def measure_section(section: str, round_count: int) -> None:
    """Time each case of `section` `round_count` times, and save the timings as JSON."""
    rows = []
    for _ in range(round_count):
        for task, implementation, time_case in SECTIONS[section]():
            timing = time_case()
            rows.append({"task": task, "contender": implementation, **timing})
            print(f"{task}, {implementation}: {timing}", file=sys.stderr)
    (OUTPUT_DIRECTORY / f"{section}.json").write_text(json.dumps(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=1, help="report the median over this many rounds"
    )
    parser.add_argument(
        "--only", nargs="*", choices=SECTIONS, help="time these sections and reuse the others"
    )
    options = parser.parse_args()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for section in SECTIONS if options.only is None else options.only:
        measure_section(section, options.rounds)

    if missing := [
        section for section in SECTIONS if not (OUTPUT_DIRECTORY / f"{section}.json").exists()
    ]:
        raise SystemExit(f"The tables also need: --only {' '.join(missing)}")
    rows = [
        row
        for section in SECTIONS
        for row in json.loads((OUTPUT_DIRECTORY / f"{section}.json").read_bytes())
    ]
    timings = pd.DataFrame(rows).groupby(["contender", "task"]).median()
    timings["outside"] = timings["total"] - timings["simulator"]
    print(
        machine.get_cpu_name(),
        *(
            format_table(timings)
            for format_table in (
                format_metric_tables,
                format_phase_table,
                format_task_table,
                format_baseline_table,
            )
        ),
        sep="\n\n",
    )
    save_chart(timings, OUTPUT_DIRECTORY / "speed.png")


if __name__ == "__main__":
    main()
