"""When checkpoints are saved and which are kept, and what damage and a full disk do to them."""

import re
import resource
import shlex
import shutil
import signal

import numpy as np
import pytest

from e2e import tiny
from e2e.jobs import FAULTY_DISK, PREEMPTED, Job, checkpoint_path, rewrite, saved_steps
from harness import BIN, assert_fails, inspect, read_metrics, read_summary, run, tbrun


@pytest.fixture
def wide(build):
    """Its weights take 160 KiB, and its checkpoints twice that."""
    return build(tiny.CLASSIFIER, width=4096)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ([], [26]),
        (["--save-every", "never"], [26]),
        (["--save-every", 5], [20, 25, 26]),
        (["--save-every", "10steps", "--keep-last", 2], [20, 26]),
        (["--save-every", "2epochs", "--epochs", 5], [26, 52, 65]),
        (["--save-every", "1e-12min"], [24, 25, 26]),
    ],
)
def test_the_last_few_are_kept(classifier, data, tmp_path, options, steps):
    result = tbrun(classifier, "--data", data, "--out", tmp_path, *options)
    assert saved_steps(tmp_path) == steps
    assert re.search(r"saved \S+ in [\d.]+ s; training stalled for [\d.]+ s", result.stdout)


def test_a_skipped_step_only_delays_a_save(classifier, tmp_path):
    samples = tiny.samples(64)
    samples["x"][16:32] = np.nan
    options = ["--data", tiny.save(samples, tmp_path / "data.safetensors"), "--steps", 8]
    tbrun(classifier, *options, "--save-every", 3, "--keep-last", 9, "--out", tmp_path)
    assert saved_steps(tmp_path) == [5, 6, 8]


def test_the_best_is_not_compared_across_data(classifier, data, tmp_path):
    samples = tiny.samples(103)
    samples["labels"] = (samples["labels"] + 1) % 3
    harder = tiny.save(samples, tmp_path / "harder.safetensors")
    options = [classifier, "--data", data, "--keep-best", "max:top1", "--out", tmp_path]
    tbrun(*options, "--eval-data", data, "--steps", 20)
    before = read_summary(tmp_path)["best"]
    assert "the evaluation data has changed" in tbrun(*options, "--eval-data", harder).stderr
    after = read_summary(tmp_path)["best"]
    assert after["step"] == 26
    assert after["value"] < before["value"]


@pytest.mark.parametrize(("direction", "choose"), [("max", max), ("min", min)])
def test_the_best_is_kept_and_gives_its_metric_again(classifier, data, tmp_path, direction, choose):
    options = [classifier, "--data", data, "--eval-data", data, "--eval-every", 3]
    options += ["--keep-last", 1, "--keep-best", f"{direction}:top1", "--out", tmp_path]
    tbrun(*options, "--steps", 9, ranks=2)
    tbrun(*options, ranks=2)
    values = {
        line["step"]: line["eval"]["top1"] for line in read_metrics(tmp_path) if "eval" in line
    }
    step = choose(values, key=values.get)
    assert saved_steps(tmp_path) == sorted({step, 14})
    best = read_summary(tmp_path)["best"]
    assert (best["step"], best["value"]) == (step, values[step])

    options = ["--init", tmp_path / "checkpoints" / best["checkpoint"], "--out", tmp_path / "eval"]
    tbrun(classifier, "--mode", "eval", "--data", data, *options)
    assert read_summary(tmp_path / "eval")["eval"]["top1"] == values[step]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--save-every", "0"], "--save-every: expected a number of steps"),
        (["--save-every", "30s"], "not `30s`"),
        (["--save-every", "1.5epochs"], "not `1.5epochs`"),
        (["--eval-every", "5min"], "steps or epochs"),
        (["--keep-last", 0], "1 or more"),
        (["--keep-best", "top1"], "max:METRIC or min:METRIC"),
        (["--keep-best", "max:top5"], "no metric `top5`; it has loss, top1"),
        (["--keep-best", "max:top1", "--eval-every", "never"], "needs evaluations"),
        (["--allow-change", "all"], "--allow-change"),
    ],
)
def test_a_bad_option_is_refused(classifier, data, tmp_path, options, message):
    options = ["--data", data, "--eval-data", data, "--out", tmp_path / "run", *options]
    assert_fails(tbrun(classifier, *options, check=False), message)
    assert not (tmp_path / "run").exists()


def flip_a_byte(contents):
    return contents[:-9] + bytes([contents[-9] ^ 1]) + contents[-8:]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda b: b[:-1], lambda b: b""])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    classifier, data, trained, tmp_path, damage
):
    options = [classifier, "--data", data, "--save-every", 5, "--keep-last", 2, "--out", tmp_path]
    tbrun(*options, "--steps", 10)
    older, newest = checkpoint_path(tmp_path, 5), checkpoint_path(tmp_path, 10)
    whole = older.read_bytes()
    for path in (older, newest):
        path.write_bytes(damage(path.read_bytes()))
    assert_fails(tbrun(*options, check=False), "cannot resume", older, "no older checkpoint")
    assert_fails(tbrun(classifier, "--init", newest, "--steps", 1, check=False), newest)
    assert len(read_metrics(tmp_path)) == 10

    older.write_bytes(whole)
    result = tbrun(*options)
    assert re.search(rf"warning: .*{newest.name}.*the checkpoint before it", result.stderr)
    assert f"resuming from {older}" in result.stdout
    assert newest.with_suffix(".safetensors.damaged").exists()
    assert tiny.weight_bytes(tmp_path) == tiny.weight_bytes(trained)
    assert [line["step"] for line in read_metrics(tmp_path)] == list(range(1, 27))


def test_a_newer_version_is_not_taken_for_damage(classifier, tmp_path):
    options = [classifier, "--save-every", 1, "--out", tmp_path, "--steps"]
    tbrun(*options, 2)
    rewrite(checkpoint_path(tmp_path, 2), version="2")
    assert_fails(tbrun(*options, 3, check=False), "version 2", "newer tbrun")
    assert saved_steps(tmp_path) == [1, 2]


def test_a_checkpoint_that_the_system_cannot_open_is_not_taken_for_damage(classifier, tmp_path):
    options = [classifier, "--save-every", 1, "--out", tmp_path, "--steps"]
    tbrun(*options, 2)
    newest = checkpoint_path(tmp_path, 2)
    away = newest.rename(tmp_path / "away")
    newest.symlink_to(tmp_path / "mount")
    assert_fails(tbrun(*options, 3, check=False), "cannot resume", newest, "No such file")
    away.rename(tmp_path / "mount")
    assert f"resuming from {newest}" in tbrun(*options, 3).stdout


@pytest.mark.parametrize(
    ("ranks", "options"), [(2, []), (None, ["--lr", 1e30])], ids=["at its end", "after a failure"]
)
def test_a_write_that_hangs_ends_the_job(classifier, tmp_path, ranks, options):
    options = [*options, "--steps", 2, "--max-skipped-steps", 0, "--save-every", 1, "--timeout", 2]
    result = tbrun(
        classifier, *options, "--out", tmp_path, ranks=ranks, env=FAULTY_DISK, check=False
    )
    waiting = f"waiting for {checkpoint_path(tmp_path, 1)} to be written"
    assert_fails(result, f"gave up {waiting}, after 10 s")
    assert result.stderr.count(f"warning: still {waiting}") == 4


def test_a_disk_without_locks_gets_a_warning(classifier, data, tmp_path):
    result = tbrun(classifier, "--mode", "eval", "--data", data, "--out", tmp_path, env=FAULTY_DISK)
    assert f"warning: cannot lock {tmp_path / '.lock'}" in result.stderr


def test_the_log_outlasts_writes_that_fail(classifier, tmp_path):
    log = tmp_path / "log.txt"
    with Job(classifier, "--steps", 10**12, "--log-every", 500, "--out", tmp_path) as job:
        job.wait_for("step 500/")
        _, most = resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE)
        limit = log.stat().st_size + 1000
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (limit, most))
        job.wait_for(lambda: log.stat().st_size >= limit)
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (most, most))
        job.process.send_signal(signal.SIGTERM)
        job.finish()
    steps = [int(step) for step in re.findall(r"^\S+Z step (\d+)/", log.read_text(), re.MULTILINE)]
    assert steps == list(range(500, saved_steps(tmp_path)[0] + 1, 500))
    assert "preempted after" in log.read_text()


def test_a_run_that_left_no_checkpoint_starts_over_and_says_so(classifier, trained, tmp_path):
    shutil.copy(trained / "metrics.jsonl", tmp_path)
    assert "starts over" in tbrun(classifier, "--steps", 1, "--out", tmp_path).stderr
    assert len(read_metrics(tmp_path)) == 1


def test_writes_that_fail_for_a_while_cost_nothing(wide, tmp_path):
    options = ["--steps", 10**12, "--lr", 0, "--save-every", 200, "--keep-last", 1]
    with Job(wide, *options, "--out", tmp_path) as job:
        job.wait_for("saved ")
        _, most = resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (40_000, most))
        job.wait_for("has no checkpoint")
        job.wait_for("metrics.jsonl: File too large")
        [kept] = (tmp_path / "checkpoints").iterdir()
        resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (most, most))
        job.wait_for(lambda: not kept.exists())
        job.process.send_signal(signal.SIGTERM)
        result = job.finish()
    assert result.returncode == PREEMPTED, str(result)
    assert re.search(r"step-\d+\.safetensors: File too large; trying again", result.stderr)
    [last] = saved_steps(tmp_path)
    assert [line["step"] for line in read_metrics(tmp_path)] == list(range(1, last + 1))


def test_a_full_disk_fails_the_last_save_and_keeps_the_one_before(wide, tmp_path):
    disk, out = tmp_path / "disk", tmp_path / "run"
    disk.mkdir()
    in_private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=760k none disk"
    if run(*in_private, mount, cwd=tmp_path, check=False).returncode != 0:
        pytest.skip("needs a mount namespace for its small disk")
    train = shlex.join([str(BIN / "tbrun"), str(wide), "--keep-last=1", "--out=disk", "--steps"])
    script = f"{mount} && {train} 1 && {train} 2; status=$?; cp -r disk run; exit $status"
    result = run(*in_private, script, cwd=tmp_path, check=False)
    assert_fails(result, "last checkpoint was not saved", checkpoint_path(out, 2).name, "No space")
    assert list((out / "checkpoints").iterdir()) == [checkpoint_path(out, 1)]
    assert not (out / "summary.json").exists()
    assert "resuming" in tbrun(wide, "--out", out, "--steps", 2).stdout


def test_a_folder_that_cannot_take_checkpoints_fails_before_the_first_step(classifier, tmp_path):
    (tmp_path / "checkpoints").touch()
    result = tbrun(classifier, "--out", tmp_path, check=False)
    assert_fails(result, tmp_path / "checkpoints")
    assert "step 1" not in result.stdout


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(classifier, data, tmp_path):
    options = [classifier, "--data", data, "--save-every", 1, "--keep-last", 1, "--out", tmp_path]
    tbrun(*options, "--steps", 3)
    result = tbrun(*options, "--lr", 1e40, check=False)
    assert_fails(result, "training has diverged", "step 4 has no checkpoint")
    assert saved_steps(tmp_path) == [3]
    tbrun(*options)
    assert read_summary(tmp_path)["skipped_steps"] == 0


def test_the_memory_check_counts_the_copy_that_is_saved(build, tmp_path):
    def planned_mib(*options):
        output = tbrun(build(tiny.CLASSIFIER, width=2**17), "--steps", 0, *options).stdout
        return float(re.search(r"memory: about ([\d.]+) MiB", output)[1])

    # The weights take 5 MiB. A checkpoint copies them and their momentum, and the weight file them.
    assert planned_mib("--out", tmp_path) - planned_mib() == pytest.approx(15, abs=0.2)


def test_tbc_knows_the_memory_to_within_5_percent(build, classifier, tmp_path):
    # The smallest model shows what the process itself takes.
    artifacts = [build(tiny.CLASSIFIER, width=4096, batch=2048), classifier]
    peaks = []
    for name, artifact in zip("ab", artifacts, strict=True):
        tbrun(artifact, "--steps", 2, "--threads", 1, "--out", tmp_path / name)
        peaks.append(read_summary(tmp_path / name)["peak_memory_bytes"])
    large, small = (inspect(artifact)["memory_bytes"] for artifact in artifacts)
    assert peaks[0] - peaks[1] == pytest.approx(large - small, rel=0.05)


def test_memory_is_flat_over_10000_steps(classifier, data, tmp_path):
    options = [classifier, "--data", data, "--eval-data", data, "--epochs", 1000, "--threads", 1]
    peaks = []
    for steps in (1000, 10_000):
        tbrun(*options, "--save-every", 100, "--steps", steps, "--out", tmp_path / str(steps))
        peaks.append(read_summary(tmp_path / str(steps))["peak_memory_bytes"])
    assert peaks[1] - peaks[0] < 2**19
