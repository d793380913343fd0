"""Runs the benchmarks beside their peers and the machine's ceilings, writes the figures as JSON, and draws charts."""

import argparse
import datetime
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from charts import draw_all
from processes import devices
from suites import Suite, list_suites


def measure(suite: Suite, build: Path) -> list[dict[str, Any]] | None:
    """None if it fails, which it also does where a result is wrong."""
    with tempfile.NamedTemporaryFile("r") as file:
        modules = os.pathsep.join([str(build / "python"), *filter(None, [os.environ.get("PYTHONPATH")])])
        variables = {**os.environ, **suite.variables, "FIGURES_FILE": file.name, "PYTHONPATH": modules}
        if subprocess.run(suite.words, env=variables).returncode != 0:
            return None
        return [json.loads(line, parse_float=lambda text: float(f"{float(text):.5g}")) for line in file] or None


def write(results: dict[str, Any], path: Path) -> None:
    """With a figure on each line, so that two runs can be compared by diff."""
    text = json.dumps(results, indent=1).replace("\n    ", " ").replace("\n   }", " }")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(text + "\n")
    path.with_suffix(".new").replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all that this machine can run")
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default="build/dev")
    parser.add_argument(
        "--json",
        type=Path,
        default="build/figures/results.json",
        help="the suites that run replace their figures in this file, and the charts go beside it (%(default)s)",
    )
    parser.add_argument("--list", action="store_true", help="name the suites, and what each lacks here")
    parser.add_argument("--draw", action="store_true", help="only draw the charts, from the file as it is")
    options = parser.parse_args()
    if options.draw:
        return draw_all(json.loads(options.json.read_text()), options.json)

    machine = devices(options.build / "headrace")
    has_gpu = "cuda:0" in machine
    suites = list_suites(options.build, has_gpu)
    if unknown := [name for name in options.suites if name not in suites]:
        parser.error(f"there is no suite {unknown[0]}; choose from {', '.join(suites)}")
    results = json.loads(options.json.read_text()) if options.json.exists() else {}
    failed = []
    for name in options.suites or suites:
        lacking = ", ".join(suites[name].lacks(has_gpu))
        print(f"== {name}" + (f" is not run: it needs {lacking}" if lacking else ""), flush=True)
        if options.list or (lacking and not options.suites):
            continue
        if lacking or (figures := measure(suites[name], options.build)) is None:
            failed.append(name)
            continue
        results[name] = {
            "date": datetime.date.today().isoformat(),
            "devices": machine,
            "cores": len(os.sched_getaffinity(0)),
            "figures": figures,
        }
        write(results, options.json)
    if not options.list:
        draw_all(results, options.json)
    if failed:
        sys.exit(f"No figures from: {', '.join(failed)}")


if __name__ == "__main__":
    main()
