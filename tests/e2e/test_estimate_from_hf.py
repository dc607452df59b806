"""The drop-in for megatron-memory-estimator's script."""

import shlex

import pytest
from harness import CONFIG_PARAMETERS

PROGRAM = "estimate_from_hf"


def totals(cli, flags):
    reports = cli.json(f"config.json {flags}", program=PROGRAM)["reports"]
    return [report["total_gb"] for report in reports]


def test_keys_and_defaults(cli):
    config = shlex.quote((cli.folder / "config.json").read_text())
    reply = cli.json(f"--custom-config {config}", program=PROGRAM)
    (report,) = reply.pop("reports")
    assert reply == {
        "model_type": "llama",
        "parallelism": {"tp": 1, "pp": 1, "ep": 1, "cp": 1},
        "training": {"micro_batch_size": 1, "seq_length": 4096, "num_gpus": 8},
    }
    assert " ".join(report) == (
        "pp_rank parameters_b activation_b weight_grad_gb weight_grad_optim_gb activation_gb "
        "total_gb model_breakdown details"
    )
    assert report["parameters_b"] == round(CONFIG_PARAMETERS / 1e9, 2)  # tied weights once
    gib_a_byte = CONFIG_PARAMETERS / 2**30
    assert report["weight_grad_gb"] == pytest.approx(6 * gib_a_byte, abs=0.02)
    assert report["weight_grad_optim_gb"] == pytest.approx((6 + 12 / 8) * gib_a_byte, abs=0.02)


def test_it_agrees_with_estimate_on_the_same_flags(cli):
    flags = """--num-gpus 16 --tp 2 --pp 4 --cp 2 --micro-batch-size 2 --seq-length 8192
        --num-layers-in-first-pipeline-stage 3 --num-layers-in-last-pipeline-stage 1
        --no-distributed-optimizer --recompute-granularity selective --recompute-modules mlp"""
    plan = cli.json(f"estimate config.json {flags} --global-batch-size 64")["plan"]
    stages = plan["memory"]["stages"]
    assert [stage["layers"] for stage in stages] == [3, 6, 6, 1]
    peaks = [int(stage["peak_allocated_bytes"]) / 2**30 for stage in stages]
    assert totals(cli, flags) == pytest.approx(peaks, abs=0.011)


def test_flags_that_the_script_ignores_have_their_effect(cli):
    plain = totals(cli, "--pp 4")[0]
    assert totals(cli, "--pp 4 --vpp 2")[0] > plain
    assert totals(cli, "--pp 4 --recompute-granularity full")[0] < plain


def test_an_idle_flag_is_accepted_with_a_warning(cli):
    done = cli.run("config.json --recompute-num-layers 2", program=PROGRAM)
    assert "--recompute-num-layers does nothing" in done.stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "--custom-config"),
        ("config.json --tp two", 2, "--tp"),
        ("config.json --recompute-granularity all", 2, "full, selective"),
        ("missing.json", 1, "missing.json"),
        ("config.json --tp 3", 1, "error: "),
        ("qwen3-30b-a3b --ep 64", 1, "--ep"),
        ("deepseek-v3 --pp 4 --ep 8 --num-gpus 128", 1, "--num-layers-in-last-pipeline-stage 16"),
    ],
)
def test_exit_statuses(cli, line, status, words):
    assert words in cli.refusal(line, status, program=PROGRAM)
