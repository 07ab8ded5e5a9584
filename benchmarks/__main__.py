"""Measure, and rewrite the tables in docs/benchmarks.md.

python -m benchmarks DATA [SECTION ...]
"""

import argparse
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
# Scale comes first: a child process starts its count of peak memory from its parent's.
SECTIONS = [
    "scale",
    "scenes",
    "accuracy",
    "detectors",
    "stages",
    "augmentation",
    "tuning",
    "retrieval",
    "estimate",
    "status",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    arguments = parser.parse_args()
    for section in arguments.sections or SECTIONS:
        tables = import_module(f"benchmarks.{section}").measure(arguments.data).strip()
        print(tables, flush=True)
        start, end = f"<!-- {section} -->\n", f"<!-- /{section} -->\n"
        before, rest = PAGE.read_text("utf-8").split(start)
        PAGE.write_text(f"{before}{start}{tables}\n{end}{rest.split(end)[1]}", "utf-8")


if __name__ == "__main__":
    main()
