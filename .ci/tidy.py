#!/usr/bin/env python3
"""Runs clang-tidy on the unity batches in build/ that hold the given source files.

Most of clang-tidy's time goes into library headers, which a batch reads once for all its files.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")
# -w: the build's own compiler judges the warnings.
TIDY = ["clang-tidy-16", "--quiet", "--config-file=.clang-tidy", "--extra-arg=-w", f"-p={BUILD}"]


def sources_of(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit.resolve()}
    return {Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())}


def is_clean(unit: Path) -> bool:
    result = subprocess.run([*TIDY, unit], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(names: list[str]) -> int:
    wanted = {Path(name).resolve() for name in names}
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    units = {unit: sources_of(unit) for unit in (Path(command["file"]) for command in commands)}
    for source in sorted(wanted.difference(*units.values())):
        print(f"{source}: not in the build, so not checked")
    chosen = [unit for unit, sources in units.items() if sources & wanted]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, chosen))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
