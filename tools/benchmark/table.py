"""The results as text."""

from benchmark.results import Json

_HEADINGS = "", "samples/s", "spread", "memory", "first step", "of peak", "scaling"
_COST_HEADINGS = "", "bytes sent", "of plain", "step", "of plain"


def name_case(case: Json) -> str:
    precision = case["precision"] + (" with TF32" if case["tf32"] else "")
    ranks = "1 rank" if case["devices"] == 1 else f"{case['devices']} ranks"
    threads = "1 thread" if case["threads"] == 1 else f"{case['threads']} threads"
    link = f", across {case['link']}" if case.get("link") else ""
    return f"{case['model']}, batch {case['batch']}, {precision}, {ranks} of {threads}{link}"


def format_case(case: Json) -> list[str]:
    lines = []
    if case["rows"]:
        lines += _align([_HEADINGS, *(_cells(name, row) for name, row in case["rows"].items())])
    if "compression" in case:
        lines += _align([_COST_HEADINGS, *(_costs(*item) for item in case["compression"].items())])
    lines += [f"{name} failed: {cause}" for name, cause in case["failures"].items()]
    if "speed_ratio" in case:
        lines.append(
            f"Beside PyTorch's best, tb has {case['speed_ratio']:.2f}x the speed "
            f"and takes {case['memory_ratio']:.2f}x the memory."
        )
    if "data_ratio" in case:
        lines.append(f"On real data tb keeps {case['data_ratio']:.0%} of its speed.")
    notes = []
    if case["compile_seconds"] is not None:
        notes.append(f"Of tb's time to the first step, tbc took {case['compile_seconds']:.1f} s.")
    elif case["rows"]:
        notes.append("tb's time to the first step leaves out tbc.")
    if case["peak_flops_per_sec"]:
        notes.append(f"The peak is {case['peak_flops_per_sec'] / 1e9:,.0f} GFLOP/s.")
    if notes:
        lines.append(" ".join(notes))
    return [name_case(case), *(f"  {line}" for line in lines)]


def _cells(name: str, row: Json) -> tuple[str, ...]:
    spread = (row["fastest"] - row["slowest"]) / row["median"]
    return (
        name,
        f"{row['median']:,.2f}",
        f"{spread:.1%}" if row["rounds"] > 1 else "-",
        f"{row['peak_bytes'] / 1e9:.2f} GB",
        f"{row['first_step_seconds']:.1f} s",
        *(f"{row[key]:.0%}" if key in row else "-" for key in ("peak_share", "scaling_efficiency")),
    )


def _costs(name: str, cost: Json) -> tuple[str, ...]:
    return (
        name,
        f"{cost['bytes_sent']:,}",
        f"{cost['bytes_ratio']:.2%}" if cost["bytes_ratio"] else "-",
        f"{1000 * cost['step_seconds']:,.1f} ms",
        f"{cost['time_ratio']:.3f}x",
    )


def _align(rows: list[tuple[str, ...]]) -> list[str]:
    first, *others = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]
