"""Asks a judge what Megatron-LM makes of launch flags, and holds meshplan to its verdicts.

A judge is a command that reads {"id", "gpus", "args", "env"} and writes {"legal", "reason",
"layers_per_stage", "parameters_per_stage"}, one JSON object a line. "legal" is null if it cannot
tell.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path


def argument_parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--meshplan", default="build/bin/meshplan", help="the binary to check")
    parser.add_argument("--verdicts", type=Path, help="a file that keeps verdicts between runs")
    parser.add_argument("judge", nargs="+", help="the judge's command, after --")
    return parser


def verdicts_on(cases, options):
    """The judge's verdict on each case. It is asked only about those that are not on file."""
    keys = [json.dumps(case, sort_keys=True) for case in cases]
    known = {}
    if options.verdicts and options.verdicts.exists():
        known = dict(map(json.loads, options.verdicts.read_text().splitlines()))
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        pipe = subprocess.PIPE
        with subprocess.Popen(options.judge, stdin=pipe, stdout=pipe, text=True) as judge:
            for key in new:
                print(key, file=judge.stdin, flush=True)
                if not (line := judge.stdout.readline()):
                    sys.exit("the judge has stopped")
                known[key] = json.loads(line)
                if options.verdicts:
                    with options.verdicts.open("a") as file:
                        print(json.dumps([key, known[key]]), file=file)
    return [known[key] for key in keys]


def disagreement(plan, verdict):
    """How a plan differs from what Megatron made of its flags, or None."""
    if not verdict["legal"]:
        return f"Megatron refuses it: {verdict['reason']}"
    for field in ("layers", "parameters"):
        ours = [int(stage[field]) for stage in plan["memory"]["stages"]]
        if ours != (theirs := verdict[f"{field}_per_stage"]):
            return f"{field} are {ours}, and Megatron's {theirs}"
    return None
