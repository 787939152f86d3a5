"""tools/bench runs all contenders and reports on them. No speed is judged here."""

import json

import pytest

from harness import ROOT, assert_fails, run

BENCH = ROOT / "tools" / "bench"


def test_bench_compares_with_the_better_peer(tmp_path):
    options = ["--batch", 4, "--steps", 4, "--rounds", 1, "--json", tmp_path / "report.json"]
    result = run(BENCH, "resnet20_v2", "--peer", *options)
    report = json.loads((tmp_path / "report.json").read_text())
    ours, *peers = report["rows"]
    assert len(peers) == 2
    best = max(peer["median"] for peer in peers)
    assert report["speed_ratio"] == pytest.approx(ours["median"] / best)
    assert f"{report['speed_ratio']:.2f}x the speed" in result.stdout
    assert all(row["peak_bytes"] > 1e6 for row in report["rows"])


def test_too_few_steps_are_refused():
    assert_fails(run(BENCH, "resnet50", "--steps", 1, check=False), "--steps must be at least")
