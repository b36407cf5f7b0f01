"""Where the marks of a small chart go. The macro `chart` draws them."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Mark(NamedTuple):
    label: str
    value: float
    # Of its middle and its top, as percentages from the top left.
    x: float
    y: float


class Plot(NamedTuple):
    marks: list[Mark]
    # The round number at the top of the axis, which starts at 0.
    top: float
    # From one mark to the next.
    step: float


def plot(points: Iterable[tuple[object, float | None]]) -> Plot:
    values = [(str(label), value or 0) for label, value in points]
    highest = max((value for _, value in values if value > 0), default=1)
    power = 10 ** math.floor(math.log10(highest))
    top = next(power * times for times in (1, 2, 4, 6, 8, 10) if power * times >= highest)
    step = 100 / max(len(values), 1)
    marks = [
        Mark(label, value, round((place + 0.5) * step, 2), round(100 - 100 * max(value, 0) / top, 2))
        for place, (label, value) in enumerate(values)
    ]
    return Plot(marks, top, step)
