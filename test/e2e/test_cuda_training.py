"""tbrun's CUDA code trains, against the stand-ins, as the CPU does."""

import json
import shutil

import numpy as np
import pytest

from e2e import tiny
from harness import assert_fails, read_metrics, read_summary
from stand_ins import read_reports


def assert_same_training(gpu, cpu, start, tolerance):
    """Compares what two runs did to the weights, their losses and their evaluations."""
    first, found, expected = (tiny.read_weights(run) for run in (start, gpu, cpu))
    for name in expected.keys() - {"stem.bias"}:  # That one moves by rounding alone.
        change = np.linalg.norm(expected[name] - first[name])
        assert np.linalg.norm(found[name] - expected[name]) < tolerance * change, name
    for mine, theirs in zip(read_metrics(gpu), read_metrics(cpu), strict=True):
        assert mine["loss"] == pytest.approx(theirs["loss"], rel=tolerance)
        assert mine.get("eval", {}) == pytest.approx(theirs.get("eval", {}), rel=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-3), ("bf16", 5e-2)])
def test_two_ranks_train_as_on_the_cpu(compile_cuda, pictures, tmp_path, precision, tolerance):
    model = compile_cuda(tiny.RESNET, "--precision", precision)
    options = ["--data", pictures, "--eval-data", pictures, "--steps", 4, "--check-replicas"]
    model.run("--device", "cpu", "--steps", 0, "--out", tmp_path / "start")
    model.run(*options, "--device", "cpu", "--out", tmp_path / "cpu", ranks=2)
    for order in ("ascending", "descending"):
        model.run(*options, "--out", tmp_path / order, ranks=2, thread_order=order)
    assert_same_training(tmp_path / "ascending", tmp_path / "cpu", tmp_path / "start", tolerance)
    assert tiny.weight_bytes(tmp_path / "descending") == tiny.weight_bytes(tmp_path / "ascending")

    summary = read_summary(tmp_path / "ascending")
    assert (summary["device"], summary["precision"]) == ("cuda", precision)
    assert summary["eval"]["samples"] == 19
    assert summary["cuda"]["collectives"].startswith("NCCL 2.")
    assert summary["cuda"].keys() >= {"gpu", "driver", "cudnn", "cublas", "memory_bytes"}
    sent = read_summary(tmp_path / "cpu")["bytes_sent_per_step"]
    assert sent <= summary["bytes_sent_per_step"] < 1.5 * sent


def test_steps_are_replayed_graphs_and_a_benchmark_is_fed_once(resnet, tmp_path):
    for steps in (1, 4):
        resnet.run("--steps", steps, ranks=2, report=tmp_path / f"after{steps}")
    short, long = (read_reports(tmp_path / f"after{steps}") for steps in (1, 4))
    assert [report["device"] for report in long] == [0, 1]
    for before, after in zip(short, long, strict=True):
        assert (before["graph_launches"], after["graph_launches"]) == (2, 8)
        assert after["kernels_outside_graphs"] == before["kernels_outside_graphs"]
        assert after["nccl_calls"] == before["nccl_calls"]
        assert after["pageable_bytes_to_device"] == 0
        # Nothing but the number of the step.
        assert after["pinned_bytes_to_device"] - before["pinned_bytes_to_device"] == 3 * 8


def test_a_full_bucket_is_summed_beside_the_backward_pass(compile_cuda, tmp_path):
    model = compile_cuda(tiny.WIDE)
    model.run("--steps", 1, "--collectives", "nccl", report=tmp_path / "report")
    gradient = read_reports(tmp_path / "report")[0]["launches"][0]
    # All but the last bucket, which is one call.
    assert gradient["nccl_overlapped"] >= 2


def test_each_batch_crosses_to_the_gpu_once(resnet, pictures, tmp_path):
    for steps in (1, 4):
        resnet.run("--data", pictures, "--steps", steps, report=tmp_path / f"after{steps}")
    short, long = (read_reports(tmp_path / f"after{steps}")[0] for steps in (1, 4))
    sample_bytes = 10 * 12 * 3 * 4 + 4 + 1
    more = long["pinned_bytes_to_device"] - short["pinned_bytes_to_device"]
    assert more == 3 * (4 * sample_bytes + 8)


def test_a_bad_batch_does_not_cost_the_step_before_it(compile_cuda, images, tmp_path):
    model = compile_cuda(tiny.CONVNET, batch=2)
    shutil.copytree(images / "train", tmp_path / "data")
    bad = tmp_path / "data" / "light" / "04.png"
    bad.write_bytes(bad.read_bytes()[:500])
    steps = {}
    for device in ("cpu", "cuda"):
        options = ["--data", tmp_path / "data", "--device", device, "--out", tmp_path / device]
        assert_fails(model.run(*options, check=False), bad)
        steps[device] = len(read_metrics(tmp_path / device))
    assert steps["cuda"] == steps["cpu"] > 0


def test_predictions_cover_a_short_last_batch(resnet, pictures, tmp_path):
    scores = {}
    for device in ("cpu", "cuda"):
        options = ["--mode", "predict", "--data", pictures, "--out", tmp_path / device]
        resnet.run(*options, "--device", device)
        scores[device] = [line["scores"] for line in tiny.read_predictions(tmp_path / device)]
    assert len(scores["cuda"]) == 19
    np.testing.assert_allclose(scores["cuda"], scores["cpu"], atol=1e-4)


def test_ranks_that_share_a_gpu_sum_through_the_host(resnet, tmp_path):
    def train(name, *options, **settings):
        return resnet.run("--steps", 3, "--out", tmp_path / name, *options, ranks=2, **settings)

    assert "share a GPU" not in train("nccl").stderr
    assert "share a GPU" in train("shared", gpus=1).stderr
    train("chosen", "--collectives", "mpi")
    for name in ("shared", "chosen"):
        summary = read_summary(tmp_path / name)
        assert summary["cuda"]["collectives"] == "MPI"
        assert summary["bytes_sent_per_step"] > 0
        assert tiny.weight_bytes(tmp_path / name) == tiny.weight_bytes(tmp_path / "nccl")
    assert_fails(train("no", "--collectives", "nccl", gpus=1, check=False), "a GPU for each rank")


def test_the_log_has_nccls_variables(resnet, tmp_path):
    options = ["--steps", 1, "--collectives", "nccl", "--out", tmp_path]
    resnet.run(*options, env={"NCCL_ALGO": "Ring"})
    assert "NCCL_ALGO=Ring" in (tmp_path / "log.txt").read_text()


def test_a_profile_names_lines_and_changes_nothing(resnet, tmp_path):
    result = resnet.run("--steps", 3, "--profile", "--out", tmp_path / "timed", ranks=2)
    assert "profile of `gradient`, the mean of 2 steps" in result.stdout
    assert tiny.line_of(tiny.RESNET, "conv@conv2") in result.stdout
    assert "allreduce wait" in result.stdout
    resnet.run("--steps", 3, "--out", tmp_path / "plain", ranks=2)
    assert tiny.weight_bytes(tmp_path / "timed") == tiny.weight_bytes(tmp_path / "plain")


def used_engines(report):
    used = [engine for engine in report["engines"] if engine["captured_calls"]]
    return {(engine["operation"], engine["problem"]): engine for engine in used}


def test_plans_are_timed_once_by_one_rank_and_runs_repeat(resnet, tmp_path):
    plans = tmp_path / "new" / "plans.json"
    for name in ("first", "second"):
        options = ["--steps", 3, "--plans", plans, "--out", tmp_path / name]
        resnet.run(*options, ranks=2, report=tmp_path / name)
    reports = read_reports(tmp_path / "first") + read_reports(tmp_path / "second")
    assert [report["timed_events"] > 0 for report in reports] == [True, False, False, False]
    choices = [
        {problem: use["engine"] for problem, use in used_engines(report).items()}
        for report in reports
    ]
    assert choices == 4 * choices[:1]
    assert {engine for (kind, _), engine in choices[0].items() if kind != "matmul"} == {"7:3"}
    assert tiny.weight_bytes(tmp_path / "first") == tiny.weight_bytes(tmp_path / "second")


def test_the_file_decides_the_plan_unless_that_is_gone(resnet, tmp_path):
    plans = tmp_path / "plans.json"
    resnet.run("--steps", 0, "--plans", plans)
    saved = json.loads(plans.read_text())["plans"]
    slow, gone = [key for key in saved if "f32 convolution" in key][:2]
    edited = saved | {slow: saved[slow].replace("=3", "=1"), "another GPU": "engine 1"}
    plans.write_text(json.dumps({"plans": edited | {gone: "engine 999"}}))
    result = resnet.run("--steps", 0, "--plans", plans, report=tmp_path / "report")
    assert "1 problem timed" in result.stdout
    assert json.loads(plans.read_text())["plans"] == edited
    engines = used_engines(read_reports(tmp_path / "report")[0]).values()
    assert [use["engine"] for use in engines].count("7:1") == 1


@pytest.mark.parametrize("name", ["damaged", "damaged/below"])
def test_a_plan_file_that_is_no_use_is_a_warning(resnet, tmp_path, name):
    (tmp_path / "damaged").write_text('{"plans": {')
    result = resnet.run("--steps", 1, "--plans", tmp_path / name)
    assert result.stderr.count("warning:") == 1
    assert str(tmp_path / name) in result.stderr
    assert (tmp_path / "damaged").read_text() == '{"plans": {'


@pytest.mark.parametrize(
    ("options", "notes"),
    [([], set()), (["--tf32"], {"TENSOR_CORE"}), (["--nondeterministic"], {"NONDETERMINISTIC"})],
)
def test_plans_trade_only_what_they_are_allowed_to(resnet, tmp_path, options, notes):
    resnet.run("--steps", 0, *options, report=tmp_path / "report")
    engines = used_engines(read_reports(tmp_path / "report")[0]).values()
    assert {
        note for use in engines if use["operation"] != "matmul" for note in use["notes"]
    } == notes
