"""The runs that have been made, and the figures that follow from them."""

import statistics
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from benchmark.artifact import Artifact
from benchmark.contenders import Run, Work

Json = dict[str, Any]

TB = "tb"
TB_WITH_DATA = "tb, real data"
# Followed by the compressor's name.
COMPRESSED = "tb with "


@dataclass
class Case:
    """One launch."""

    work: Work
    artifact: Artifact | None = None
    peak_flops_per_sec: float | None = None
    """Of all the devices that it runs on."""
    runs: dict[str, list[Run]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def median(self, contender: str) -> float:
        return statistics.median(run.samples_per_sec for run in self.runs[contender])

    def hardware(self) -> int:
        """How many GPUs or cores it uses."""
        return self.work.launch.devices * (self.work.threads if self.work.kind == "cpu" else 1)


def identify(work: Work) -> Json:
    """What two cases have to share if they are to be compared."""
    return asdict(work.launch) | {"threads": work.threads, "tf32": work.tf32, "link": work.link}


def summarize(cases: list[Case]) -> list[Json]:
    on_one_device = {case.work.launch: case for case in cases if case.work.launch.devices == 1}
    return [
        _summarize_case(case, on_one_device.get(replace(case.work.launch, devices=1)))
        for case in cases
    ]


def _summarize_case(case: Case, on_one_device: Case | None) -> Json:
    rows = {name: _summarize_runs(case, name, on_one_device) for name in case.runs}
    summary = identify(case.work) | {
        "compile_seconds": case.artifact.compile_seconds if case.artifact else None,
        "flops_per_sample": case.artifact.flops_per_sample if case.artifact else None,
        "peak_flops_per_sec": case.peak_flops_per_sec,
        "rows": rows,
        "failures": case.failures,
    }
    peers = [row for name, row in rows.items() if not name.startswith(TB)]
    if TB in rows and peers:
        summary["speed_ratio"] = rows[TB]["median"] / max(row["median"] for row in peers)
        summary["memory_ratio"] = rows[TB]["peak_bytes"] / min(row["peak_bytes"] for row in peers)
    if TB in rows and TB_WITH_DATA in rows:
        summary["data_ratio"] = rows[TB_WITH_DATA]["median"] / rows[TB]["median"]
    compressed = [name for name in rows if name.startswith(COMPRESSED)]
    if TB in rows and compressed:
        summary["compression"] = {name: _cost(case, name) for name in [TB, *compressed]}
    return summary


def _cost(case: Case, name: str) -> Json:
    """Of one step, alone and beside the uncompressed one."""
    launch, sent, plain = (
        case.work.launch,
        case.runs[name][0].bytes_sent,
        case.runs[TB][0].bytes_sent,
    )
    return {
        "bytes_sent": sent,
        "bytes_ratio": sent / plain if sent and plain else None,
        "step_seconds": launch.batch * launch.devices / case.median(name),
        "time_ratio": case.median(TB) / case.median(name),
    }


def _summarize_runs(case: Case, name: str, on_one_device: Case | None) -> Json:
    runs, median = case.runs[name], case.median(name)
    row = {
        "median": median,
        "slowest": min(run.samples_per_sec for run in runs),
        "fastest": max(run.samples_per_sec for run in runs),
        "rounds": len(runs),
        "peak_bytes": max(run.peak_bytes for run in runs),
        # Later rounds find their caches filled.
        "first_step_seconds": runs[0].first_step_seconds,
    }
    if case.artifact and case.peak_flops_per_sec:
        row["peak_share"] = median * case.artifact.flops_per_sample / case.peak_flops_per_sec
    if on_one_device and on_one_device is not case and name in on_one_device.runs:
        ideal = on_one_device.median(name) * case.hardware() / on_one_device.hardware()
        row["scaling_efficiency"] = median / ideal
    return row
