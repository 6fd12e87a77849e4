"""python -m benchmarks [GROUP ...] [--only CASE ...]: prints one table row for each measurement."""

import argparse
import importlib
from pathlib import Path

from benchmarks.bills import SHAPES
from benchmarks.harness import Bench, report

QUICK_GROUPS = ("formats", "rule_types")
GROUPS = (
    *QUICK_GROUPS,
    "runs",
    "money",
    "parts",
    "rows",
    "command",
    "small_run",
    "scaling",
    "importing",
    "events",
    "feeds",
    "pages",
    "large_table",
    "history",
    "frames",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--only", nargs="+", default=[], metavar="CASE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--scale", type=float, default=1, help="0.1 makes the data a tenth as large"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shape", choices=SHAPES, default=SHAPES[0])
    parser.add_argument("--folder", type=Path, default=Path(".bench"))
    parser.add_argument(
        "--quick",
        action="store_true",
        help="formats and rule types, once, at an eighth of the size",
    )
    if parser.parse_args().quick:
        parser.set_defaults(groups=QUICK_GROUPS, scale=0.125, repeats=1)
    given = parser.parse_args()
    if unknown := set(given.groups) - set(GROUPS):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(GROUPS)}")
    given.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        given.folder.resolve(), given.seed, given.scale, given.repeats, given.shape, given.only
    )
    report("Work", "Lookupsite", "Beside it")
    report("---", "---", "---")
    for group in given.groups or GROUPS:
        importlib.import_module(f"benchmarks.{group}").measure(bench)


main()
