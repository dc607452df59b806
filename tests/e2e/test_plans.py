"""The answers: the same by every route, and complete enough to be asked again."""

import csv
import json
import shlex
from itertools import pairwise

import pytest
from harness import CONFIG_PARAMETERS, figures

JOBS = [
    ("deepseek-v3 --seq-length 4096 --global-batch-size 15360", "--gpus 2048"),
    ("llama3-70b --seq-length 8192 --global-batch-size 128", "--gpus 64"),
    (
        "gpt3-175b --fp16 --seq-length 2048 --global-batch-size 1536",
        "--gpus 4096 --cluster dgx-a100-80gb",
    ),
    ("qwen3-235b-a22b --seq-length 4096 --global-batch-size 2048", "--gpus 256"),
    ("llama3-70b --seq-length 131072 --global-batch-size 16", "--gpus 64"),
    ("mixtral-8x7b --fp8-recipe blockwise", "--gpus 32 --cluster dgx-h200"),
    ("llama3-8b --zero 2,3", "--gpus 24 --cluster perlmutter-40gb"),
    ("config.json", "--gpus 8 --hbm 20GiB"),
]


def launch_script(plan):
    exports = [f"export {k}={shlex.quote(v)}\n" for k, v in plan["launch"]["env"].items()]
    return "".join(exports) + "python pretrain_gpt.py " + shlex.join(plan["launch"]["args"])


@pytest.mark.parametrize(("job", "hardware"), JOBS)
def test_every_plan_estimates_the_same_from_its_own_flags(remote, job, hardware):
    plans = remote.json(f"search {job} {hardware}")["plans"]
    assert plans
    for plan in plans:
        for text in (shlex.join(plan["launch"]["args"]), launch_script(plan)):
            again = remote.json(f"estimate --megatron-args - {hardware}", stdin=text)
            assert figures(again["plan"]) == figures(plan)


def test_a_scripts_plans_estimate_the_same_with_their_environment(remote):
    # The script leaves the allocator at its default, which flags alone cannot say.
    for plan in remote.json("search --megatron-args pretrain.sh")["plans"]:
        again = remote.json("estimate --megatron-args - --gpus 16", stdin=launch_script(plan))
        assert figures(again["plan"]) == figures(plan)


def test_the_printed_flags_can_be_pasted(remote):
    job = "search deepseek-v3 --gpus 2048 --global-batch-size 15360"
    pasted = remote.run(job).stdout.split("\nLaunch")[1]
    words = shlex.split(pasted[pasted.index("\n  --") :].replace("\\\n", ""))
    assert words == remote.json(job)["plans"][0]["launch"]["args"]


def test_in_process_and_server_agree(cli, remote):
    job = "search llama3-70b --gpus 64"
    assert cli.json(job)["plans"] == remote.json(job)["plans"]


def test_inspect_reads_a_file_a_folder_and_standard_input(remote):
    config = (remote.folder / "config.json").read_text()
    for model in ("config.json", ".", "-", f"--custom-config {shlex.quote(config)}"):
        assert remote.json(f"inspect {model}", stdin=config)["parameters"] == str(CONFIG_PARAMETERS)


def test_flags_win_over_the_script(remote):
    def tp(flags):
        return remote.json(f"estimate --megatron-args pretrain.sh {flags}")["plan"]["layout"]["tp"]

    assert [tp(""), tp("--set TP=2"), tp("--set TP=2 --tp 8")] == [4, 2, 8]


def test_a_scripts_own_layout_stands_among_the_plans(remote):
    reply = remote.json("search --megatron-args pretrain.sh")
    assert reply["current"]["layout"]["tp"] == 4
    shown = remote.run("search --megatron-args pretrain.sh").stdout
    assert f"{reply['gain_over_current']:.1%} more tokens/s" in shown


def test_a_saved_plan_keeps_its_figures_and_can_move(remote):
    plans = remote.json("search llama3-70b --gpus 64 --hbm 70GiB --pick 2 --save p.json")["plans"]
    assert figures(remote.json("estimate --plan p.json")["plan"]) == figures(plans[1])
    moved = remote.json("estimate --plan p.json --cluster dgx-a100-80gb")["plan"]
    assert moved["layout"] == plans[1]["layout"]
    assert moved["time"]["step_seconds"] > 1.5 * plans[1]["time"]["step_seconds"]


def test_export_in_one_step_or_two(remote):
    direct = remote.run("search llama3-8b --gpus 16 --save p.json --export slurm --account m1")
    assert direct.stdout.startswith("#!") and "m1" in direct.stdout
    assert remote.run("export p.json --format slurm --account m1").stdout == direct.stdout


def test_an_export_implies_its_framework(remote):
    config = json.loads(remote.run("search llama3-8b --gpus 16 --export deepspeed").stdout)
    assert "zero_optimization" in config


def test_a_printed_request_can_be_sent(remote):
    job = "--megatron-args pretrain.sh --cluster cluster.yaml --tp 2 --tokens 1T"
    request = remote.run(f"estimate {job} --print-request").stdout
    assert remote.json("estimate --request -", stdin=request) == remote.json(f"estimate {job}")


def test_csv_holds_the_plans(remote):
    job = "search llama3-8b --gpus 16 --cluster cluster.yaml --tokens 1T"
    rows = list(csv.DictReader(remote.run(f"{job} --format csv").stdout.splitlines()))
    for row, plan in zip(rows, remote.json(job)["plans"], strict=True):
        assert row["required_bytes"] == plan["memory"]["required_bytes"]
        assert float(row["step_seconds"]) == pytest.approx(plan["time"]["step_seconds"])
        assert float(row["cost"]) == pytest.approx(2.5 * plan["run"]["gpu_hours"])


def test_scale_saves_the_plan_that_meets_the_goal(remote):
    reply = remote.json("scale llama3-8b --gpus 8:128 --tokens 100B --goal-days 3 --save p.json")
    enough = [plan["layout"]["gpus"] for plan in reply["plans"] if plan["run"]["days"] <= 3]
    assert 8 < min(enough) < 128
    assert remote.json("estimate --plan p.json")["plan"]["layout"]["gpus"] == min(enough)


def test_pools_keep_their_own_counts(remote):
    reply = remote.json("scale llama3-8b --pool perlmutter-40gb=32,64 --pool perlmutter-80gb=16")
    offers = sorted((plan["cluster"], plan["layout"]["gpus"]) for plan in reply["plans"])
    assert offers == [("perlmutter-40gb", 32), ("perlmutter-40gb", 64), ("perlmutter-80gb", 16)]


def test_compare_gives_what_estimate_gives(remote):
    script = "--megatron-args pretrain.sh"
    layouts = "--layout tp=2,chunk-layers=13,11,no-sequence-parallel --layout 'recompute=full'"
    results = remote.json(f"compare {script} {layouts}")["results"]
    changes = ["", "--tp 2 --chunk-layers 13,11 --no-sequence-parallel", "--recompute full"]
    for result, change in zip(results, changes, strict=True):
        assert result["response"]["plan"] == remote.json(f"estimate {script} {change}")["plan"]


def test_compare_shows_the_legal_columns(remote):
    done = remote.run("compare config.json --gpus 8 --layout tp=3 --layout tp=2", status=2)
    assert done.stdout.startswith("#2       tp=2\n") and "#1" not in done.stdout
    assert done.stderr.startswith("error: #1: ")


def test_the_trace_holds_every_pass_without_overlap(remote):
    remote.run("estimate config.json --gpus 4 --pp 4 --global-batch-size 8 --trace t.json")
    events = json.loads((remote.folder / "t.json").read_text())["traceEvents"]
    for track in range(1, 5):
        passes = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        assert len(passes) == 2 * 8
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(passes))


def test_calibration_to_a_slow_network_slows_the_plan(remote):
    reply = remote.json("calibrate all_reduce.txt --cluster dgx-h100 -o slow.yaml")
    (error,) = reply["fit_errors"]
    assert error["after"] < error["before"] / 2

    def step(cluster):
        job = f"estimate llama3-8b --gpus 16 --global-batch-size 16 --cluster {cluster}"
        return remote.json(job)["plan"]["time"]["step_seconds"]

    assert step("slow.yaml") > step("dgx-h100")
