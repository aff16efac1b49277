"""The past without the history features, for a model that shares a panel with one that has them."""

from dataclasses import replace

import numpy as np

from cavb.panel.history_names import plain_width
from cavb.panel.month import CrossSection, Past


class WithoutHistory:
    """Gives a `Past` only its panel's own characteristics. One of these serves one panel."""

    def __init__(self) -> None:
        self._months: list[CrossSection] = []

    def __call__(self, past: Past) -> Past:
        if (width := plain_width(past.names)) == len(past.names):
            return past
        own = np.arange(len(past.names)) < width
        for month in past.earlier[len(self._months) :]:
            moments = month.moments.select(own)
            self._months.append(replace(month, past=self(month.past), moments=moments))
        return replace(
            past,
            names=past.names[:width],
            characteristics=np.ascontiguousarray(past.characteristics[:, :width]),
            earlier=tuple(self._months[: len(past.earlier)]),
        )
