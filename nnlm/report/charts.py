"""Line charts as geometry. The page draws them as SVG, which leaves all text to the browser."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 440, 220
MOST_POINTS = 400


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Chart:
    """Places are in pixels from the top left of the plotting area."""

    title: str
    x_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[tuple[float, float]]
    width: int = WIDTH
    height: int = HEIGHT


def line_chart(
    title: str, x_label: str, x: np.ndarray, y: np.ndarray, *, log: str = ""
) -> Chart | None:
    """`log` names the logarithmic axes. None if no point can be drawn."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if not len(finite):
        return None
    spacing = np.geomspace if "x" in log else np.linspace
    shown = finite[np.unique(spacing(1, len(finite), MOST_POINTS).round().astype(int)) - 1]
    across, x_ticks = _axis(x[shown], "x" in log)
    up, y_ticks = _axis(y[shown], "y" in log)
    return Chart(
        title,
        x_label,
        [Tick(round(share * WIDTH, 1), label) for share, label in x_ticks],
        [Tick(round((1 - share) * HEIGHT, 1), label) for share, label in y_ticks],
        list(zip((across * WIDTH).round(1), ((1 - up) * HEIGHT).round(1), strict=True)),
    )


def _axis(values: np.ndarray, log: bool) -> tuple[np.ndarray, list[Tick]]:
    """Values and round ticks as shares of an axis that runs from one tick to another."""
    values = np.log10(values) if log else values
    step = 1 if log else _round_step((np.ptp(values) or abs(values[0]) or 1) / 5)
    first = math.floor(values.min() / step)
    last = max(math.ceil(values.max() / step - 1e-9), first + 1)
    ticks = [
        Tick((n - first) / (last - first), _short(10.0**n if log else n * step))
        for n in range(first, last + 1)
    ]
    return (values / step - first) / (last - first), ticks


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= least)


def _short(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"
