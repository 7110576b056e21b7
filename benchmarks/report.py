"""Judges the rows, and shows them as Markdown tables and as a picture."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np

from cases import CASES, SIX, Figure
from programs import Row

ALLOWED_ERRORS = 4
# What fp16 promises, relative to fp32, at 1e8 photons.
FP16_LIMITS = {"absorbed": 0.003, "detected": 0.01}
FP16_LAYER_LIMIT, LEAST_LAYER_SHARE, LAYER_PHOTONS = 0.01, 0.001, 10**8


@dataclass(frozen=True)
class Difference:
    relative: float
    in_errors: float


def measured(row: Row, quantity: str) -> Figure | None:
    if quantity == "detected":
        count = sum(row.detected)
        error = math.sqrt(max(count, 1)) / row.all_photons
        return Figure(count / row.all_photons, error) if row.detected else None
    share = fmean(row.absorbed)
    # No quantity between 0 and 1 spreads more than this.
    spread = CASES[row.case].spread or math.sqrt(share * (1 - share))
    return Figure(share, spread / math.sqrt(row.all_photons))


def fp32_row(row: Row, rows: list[Row]) -> Row | None:
    """Turbid's fp32 run of the same case: on the same runtime, or else the first."""
    others = [r for r in rows if r.case == row.case and r.precision == "fp32" and not r.failure]
    same = [r for r in others if r.program == row.program and r is not row]
    return next((r for r in same + others[:1] if r is not row), None)


def difference(row: Row, rows: list[Row], quantity: str) -> Difference | None:
    """From the published figure; for fp16, or where there is none, from fp32."""
    expected = getattr(CASES[row.case], quantity)
    base = fp32_row(row, rows)
    if base and (expected is None or row.precision == "fp16"):
        expected = measured(base, quantity)
    found = measured(row, quantity)
    if not found or not expected or not expected.value:
        return None
    gap = found.value - expected.value
    return Difference(gap / expected.value, gap / math.hypot(found.error, expected.error))


def worst_layer(row: Row, rows: list[Row]) -> float | None:
    base = fp32_row(row, rows)
    if row.precision != "fp16" or not row.layers or not base or not base.layers:
        return None
    half, single = np.mean(row.layers, axis=0), np.mean(base.layers, axis=0)
    bright = single > LEAST_LAYER_SHARE * single.sum()
    return float(max(half[bright] / single[bright] - 1, key=abs))


def faults(row: Row, rows: list[Row]) -> list[str]:
    if row.failure:
        return [row.failure]
    found = []
    for quantity, limit in FP16_LIMITS.items():
        gap = difference(row, rows, quantity)
        is_allowed = gap and row.precision == "fp16" and abs(gap.relative) <= limit
        if gap and abs(gap.in_errors) > ALLOWED_ERRORS and not is_allowed:
            found.append(f"{quantity} is off by {gap.relative:+.2%}, {gap.in_errors:+.1f} errors")
    layer = worst_layer(row, rows)
    if layer and abs(layer) > FP16_LAYER_LIMIT and row.all_photons >= LAYER_PHOTONS:
        found.append(f"a depth layer is off by {layer:+.2%}")
    return found


def speed_ratio(row: Row, others: list[Row]) -> float | None:
    speeds = [median(r.speeds) for r in others if r.case == row.case and not r.failure]
    return median(row.speeds) / max(speeds) if speeds else None


def over_peers(row: Row, rows: list[Row]) -> float | None:
    return speed_ratio(row, [r for r in rows if not r.precision]) if row.precision else None


def show(value: float | None, layout: str) -> str:
    return "" if value is None else format(value, layout)


def table(heads: list[str], lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(heads, *lines, strict=True)]
    rule = ["-" * w if i < 2 else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(cells: list[str]) -> str:
        pairs = enumerate(zip(cells, widths, strict=True))
        return "| " + " | ".join(c.ljust(w) if i < 2 else c.rjust(w) for i, (c, w) in pairs) + " |"

    return "\n".join(map(line, [heads, rule, *lines]))


def speed_line(row: Row, rows: list[Row]) -> list[str]:
    speed = median(row.speeds)
    cells = [row.case, row.label, f"{speed:,.0f}"]
    cells += [show((max(row.speeds) - min(row.speeds)) / speed if row.speeds[1:] else None, ".0%")]
    cells += [show(over_peers(row, rows), ".2f"), str(row.registers or "")]
    for quantity, scale, layout in (("absorbed", 100, ".3f"), ("detected", 1e6, ".0f")):
        found, gap = measured(row, quantity), difference(row, rows, quantity)
        cells += [show(found.value * scale if found else None, layout)]
        cells += [show(gap.in_errors if gap else None, "+.1f")]
    return [*cells, f"{row.walls[0]:.2f}", show(min(row.walls[1:], default=None), ".2f")]


def fp16_line(row: Row, rows: list[Row]) -> list[str]:
    base = fp32_row(row, rows)
    cells = [row.case, row.program, show(speed_ratio(row, [base] if base else []), ".2f")]
    for quantity in FP16_LIMITS:
        gap = difference(row, rows, quantity)
        cells += [f"{gap.relative:+.3%}", f"{gap.in_errors:+.1f}"] if gap else ["", ""]
    return [*cells, show(worst_layer(row, rows), "+.2%")]


def summary(rows: list[Row]) -> str:
    good = [row for row in rows if not row.failure]
    heads = ["case", "program", "photon/ms", "range", "/ peer", "registers", "absorbed %"]
    heads += ["errors", "detected/1e6", "errors", "first s", "later s"]
    parts = [table(heads, [speed_line(row, rows) for row in good])]
    halves = [row for row in good if row.precision == "fp16" and fp32_row(row, rows)]
    if halves:
        heads = ["case", "fp16 on", "speed / fp32", "absorbed", "errors", "detected", "errors"]
        parts.append(table([*heads, "worst layer"], [fp16_line(row, rows) for row in halves]))
    notes = []
    for label in dict.fromkeys(row.label for row in good):
        own = [row for row in good if row.label == label]
        notes.append(
            f"{label}: {len(own[0].speeds)} x {own[0].photons:.3g} photons; {own[0].about}"
        )
        ratios = [x for row in own if CASES[row.case] in SIX and (x := over_peers(row, rows))]
        if ratios:
            notes.append(
                f"    {geometric_mean(ratios):.2f} times the fastest peer "
                f"(geometric mean of {len(ratios)} of the six cases)"
            )
    for row in rows:
        word = "FAILED" if row.precision else "peer"
        notes += [f"{word}: {row.case}, {row.label}: {fault}" for fault in faults(row, rows)]
    return "\n\n".join([*parts, "\n".join(notes)])


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure as Picture  # only this option needs matplotlib

    good = [row for row in rows if not row.failure]
    cases = list(dict.fromkeys(row.case for row in good))
    labels = list(dict.fromkeys(row.label for row in good))
    picture = Picture(figsize=(max(8, 1.5 * len(cases)), 8), layout="constrained")
    speed, registers, error = picture.subplots(3, sharex=True, height_ratios=[3, 1, 1.5])
    width = 0.8 / max(len(labels), 1)
    for place, label in enumerate(labels):
        own = [row for row in good if row.label == label]
        x = [cases.index(row.case) - 0.4 + (place + 0.5) * width for row in own]
        gaps = [difference(row, rows, "absorbed") for row in own]
        colour = f"C{place}"
        speed.bar(x, [median(row.speeds) for row in own], width, color=colour, label=label)
        registers.bar(x, [row.registers for row in own], width, color=colour)
        error.plot(x, [gap.in_errors if gap else math.nan for gap in gaps], "o", color=colour)
    speed.set(yscale="log", ylabel="photons/ms")
    registers.set(ylabel="registers", ylim=(0, None))
    error.axhspan(-ALLOWED_ERRORS, ALLOWED_ERRORS, color="0.92", zorder=0)
    error.set_ylabel("absorbed fraction's difference\n(standard errors)")
    error.set_xlabel("Differences: fp16 from fp32, the others from the reference")
    error.set_xticks(range(len(cases)), cases)
    picture.legend(loc="outside upper center", ncols=min(len(labels), 6), frameon=False)
    picture.savefig(path, dpi=110)
