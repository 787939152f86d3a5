"""The bundle's one report, as text and as JSON."""

import json
import textwrap
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from bundle.checks import Outcome
from bundle.runner import Status

# Short enough to read whole, and to paste. The log has the rest.
MOST_CHARACTERS = 11_000
_NOTE_CHARACTERS = 400
_NAMES_IN_A_LINE = 4


class Report:
    def __init__(self, heading: list[str], stages: list[str]):
        self._heading = heading
        self._stages: dict[str, list[Outcome]] = {stage: [] for stage in stages}

    def add(self, stage: str, outcomes: list[Outcome]) -> None:
        self._stages[stage] += outcomes

    def has_failures(self) -> bool:
        return any(outcome.status is Status.FAILED for outcome in self._all())

    def save(self, folder: Path) -> None:
        stages = {name: list(map(asdict, outcomes)) for name, outcomes in self._stages.items()}
        data = {"heading": self._heading, "stages": stages}
        (folder / "report.json").write_text(json.dumps(data, indent=2) + "\n")
        (folder / "report.txt").write_text(self.text() + "\n")

    def text(self) -> str:
        """Lists as much of each stage as there is room for."""
        for most_lines in range(16, -1, -1):
            lines = list(self._heading)
            for stage, outcomes in self._stages.items():
                lines += ["", f"{stage}: {_tally(outcomes)}", *_details(outcomes, most_lines)]
            text = "\n".join([*lines, "", f"In all: {_tally(self._all())}"])
            if len(text) <= MOST_CHARACTERS:
                break
        return text

    def _all(self) -> list[Outcome]:
        return [outcome for outcomes in self._stages.values() for outcome in outcomes]


def _tally(outcomes: list[Outcome]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    return ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) or "none"


def _details(outcomes: list[Outcome], most_lines: int) -> list[str]:
    """Failures come first, and those with the same cause share a line."""
    groups: dict[tuple[Status, str], list[str]] = {}
    for outcome in sorted(outcomes, key=lambda one: (one.status is not Status.FAILED, one.name)):
        if outcome.status is not Status.OK or outcome.note:
            groups.setdefault((outcome.status, outcome.note), []).append(outcome.name)
    lines = []
    for (status, note), names in list(groups.items())[:most_lines]:
        line = f"{status}: {', '.join(names[:_NAMES_IN_A_LINE])}"
        if len(names) > _NAMES_IN_A_LINE:
            line += f" and {len(names) - _NAMES_IN_A_LINE} more"
        lines.append(f"{line}: {textwrap.shorten(note, _NOTE_CHARACTERS)}" if note else line)
    if len(groups) > most_lines:
        lines.append(f"and {len(groups) - most_lines} more, in report.json")
    lines += [line[:_NOTE_CHARACTERS] for outcome in outcomes for line in outcome.table]
    return [f"  {line}" for line in lines]
