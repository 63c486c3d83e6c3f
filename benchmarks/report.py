"""Gathers samples, and prints them as Markdown."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

OURS = "Toolfleet"


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    target: str = ""

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


class Report:
    def __init__(self) -> None:
        self.samples: defaultdict[Row, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: Row, value: float, system: str = OURS) -> None:
        self.samples[row][system].append(value)
        print(f"{row.name}, {system}: {number(value)} {row.unit}", file=sys.stderr)

    def medians(self, row: Row) -> dict[str, float]:
        return {system: median(values) for system, values in self.samples[row].items()}

    def markdown(self) -> str:
        lines = ["| Workload | System | Median (least to most) | Toolfleet's lead | Target |", "|---|---|---|---|---|"]
        for row, systems in self.samples.items():
            medians = self.medians(row)
            for position, (system, values) in enumerate(systems.items()):
                spread = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
                lead = ""
                if not system.startswith(OURS) and OURS in medians:
                    ratio = medians[OURS] / medians[system]
                    lead = f"{number(ratio if row.is_rate else 1 / ratio)}x"
                name, target = (row.name, row.target) if position == 0 else ("", "")
                lines.append(
                    f"| {name} | {system} | {number(medians[system])} {row.unit}{spread} | {lead} | {target} |"
                )
        return "\n".join(lines)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
