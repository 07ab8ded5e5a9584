"""Measure, and rewrite the tables in docs/benchmarks.md.

The module benchmarks/NAME.py has a function `measure(data)`, whose Markdown goes between
`<!-- NAME -->` and `<!-- /NAME -->` on that page. A new section needs nothing else.
"""

import argparse
import re
import shutil
import tomllib
import traceback
from importlib import import_module
from pathlib import Path

from joblib import cpu_count
from llvmlite.binding import get_host_cpu_name

from benchmarks.harness import RESULTS, ROOT, timed

PAGE = ROOT / "docs" / "benchmarks.md"


def main() -> None:
    arguments = _arguments()
    if not arguments.resume:
        shutil.rmtree(RESULTS, ignore_errors=True)
    failed = []
    for section in arguments.sections:
        try:
            seconds, _ = timed(_rewrite, section, arguments.data.resolve())
            print(f"{section} took {seconds:.0f} s\n", flush=True)
        except Exception:  # the other sections are still worth having
            traceback.print_exc()
            failed.append(section)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}. Add --resume to keep what was measured.")


def _arguments() -> argparse.Namespace:
    known = re.findall(r"^<!-- (\w+) -->$", PAGE.read_text("utf-8"), re.M)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("sections", nargs="*", default=known, help=f"any of {', '.join(known)}")
    parser.add_argument("--resume", action="store_true", help="reuse the last run's measurements")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.sections) - set(known):
        parser.error(f"no section {min(unknown)!r}; choose from {', '.join(known)}")
    return arguments


def _rewrite(section: str, data: Path) -> None:
    tables = import_module(f"benchmarks.{section}").measure(data).strip()
    print(tables, flush=True)
    start, end = f"<!-- {section} -->\n", f"<!-- /{section} -->\n"
    before, rest = PAGE.read_text("utf-8").split(start)
    text = f"{tables}\n\n{_provenance(section)}\n"
    PAGE.write_text(f"{before}{start}{text}{end}{rest.split(end)[1]}", "utf-8")


def _provenance(section: str) -> str:
    """Sections are measured apart, so each says where its own figures come from."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    return f"*Section `{section}`: bovw {version} on {cpu_count()} cores of {get_host_cpu_name()}.*"


if __name__ == "__main__":
    main()
