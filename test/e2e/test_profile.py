"""`--profile`: its tables, its trace, and the ranges that NVIDIA's tools see."""

import itertools
import json
import re

import pytest

import stand_ins
from e2e import tiny
from harness import tbrun


def table(output, title):
    """The names in one of the tables, with their calls in a step."""
    rows = re.search(rf"^{title}.*?\n.*?\n(.*?) total$", output, re.M | re.DOTALL)[1]
    pattern = r"^ *[\d.]+ +[\d.]+% +(\d+) +\S+ +\S+  (.*)$"
    return {" ".join(name.split()): int(calls) for calls, name in re.findall(pattern, rows, re.M)}


def test_time_is_tied_to_the_kernels_lines_and_layers_of_the_model(convnet):
    output = tbrun(convnet, "--steps", 4, "--profile", ranks=2).stdout
    kernels = table(output, "profile of `gradient`, the mean of 3 steps")
    assert "allreduce wait" in kernels
    for layer in "conv1", "conv2":
        line = tiny.line_of(tiny.CONVNET, f"conv@{layer}")
        assert any("conv" in kernel and kernel.endswith(line) for kernel in kernels)
        assert line in table(output, "time by line")
        assert f"{layer} {line}" in table(output, "time by layer")
    activities = table(output, "time by activity, the mean of 3 steps")
    assert activities["compute"] > 0
    assert activities["exposed communication"] > 0
    assert activities["input wait"] == 0


def test_the_trace_nests_the_first_steps_work_inside_them(classifier, data, tmp_path):
    options = ["--steps", 30, "--eval-every", 2, "--profile", "--out", tmp_path]
    result = tbrun(classifier, "--data", data, *options)
    assert table(result.stdout, "time by activity")["input wait"] == 1
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = {name: [] for name in names.values()}
    for event in events:
        if event["ph"] == "X" and event["args"].get("entry") != "eval":
            tracks[names[event["tid"]]].append((event["ts"], event["ts"] + event["dur"]))

    assert len(tracks["steps"]) == 20
    for begin, finish in tracks["steps"]:
        for track in "compute", "input":
            assert any(begin <= start and end <= finish for start, end in tracks[track])
    for spans in tracks.values():
        assert all(first[1] <= then[0] for first, then in itertools.pairwise(sorted(spans)))
    for start, end in tracks["compute"]:
        assert any(begin <= start and end <= finish for begin, finish in tracks["steps"])
    assert any(event["args"].get("flops", 0) > 0 for event in events)


def test_an_attached_tool_sees_steps_entry_points_and_kernels(compile_cuda):
    model = compile_cuda(tiny.CONVNET)
    listener = stand_ins.LIBRARIES / "libnvtx_listener.so"
    if b"InitializeInjectionNvtx2" not in listener.read_bytes():
        pytest.skip("needs the NVTX headers")

    def ranges(*options):
        result = model.run("--steps", 2, *options, env={"NVTX_INJECTION64_PATH": str(listener)})
        return re.findall(r"^nvtx: (.*)$", result.stdout, re.M)

    assert ranges()[-6:] == 2 * ["step", "  gradient", "  update"]
    line = tiny.line_of(tiny.CONVNET, "conv@conv2")
    assert any(re.fullmatch(rf"    k\w+ conv2 {line}", name) for name in ranges("--profile"))
