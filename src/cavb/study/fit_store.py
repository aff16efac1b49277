"""Where a study keeps its fits between the stages, and between runs."""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from cavb.errors import FolderError
from cavb.models import Fitted
from cavb.panel import Panel
from cavb.storage.fits import fit_key, read_fit, write_fit
from cavb.study.window_fit import WindowFit


@dataclass(frozen=True, eq=False)
class FitStore:
    """Fits lie in `folder` and are read when needed. A user's model is only ever in memory."""

    panel: Panel
    folder: Path
    _in_memory: dict[tuple, Fitted] = field(default_factory=dict)

    def write(self, fit: WindowFit, seed: int, fitted: Fitted) -> None:
        if not fit.model.storable:
            self._in_memory[fit.key, fit.window, fit.model, seed] = fitted
            return
        train, validation, _ = fit.split.windows(self.panel)
        about = {
            "model": fit.spec.name,
            "seed": seed,
            "months": str(train.through(validation)),
            "characteristics": self.panel.names,
            "dropped": fit.split.dropped,
        }
        path, key = self._place(fit, seed)
        write_fit(path, fitted, key, about)

    def read(self, fit: WindowFit, seed: int) -> Fitted | None:
        if not fit.model.storable:
            # A copy, so that what it notes on one walk through the months is gone on the next.
            return deepcopy(self._in_memory.get((fit.key, fit.window, fit.model, seed)))
        path, key = self._place(fit, seed)
        return read_fit(path, fit.model, key)

    def members(self, fit: WindowFit) -> tuple[Fitted, ...]:
        """The fit of each seed that did not fail."""
        members = [self.read(fit, seed) for seed in fit.fitted_seeds]
        if not all(members):
            raise FolderError(f"A fit vanished from {self.folder} during the run. Run it again.")
        return tuple(filter(None, members))

    def _place(self, fit: WindowFit, seed: int) -> tuple[Path, str]:
        train, validation, _ = fit.split.windows(self.panel)
        key = fit_key(fit.model, train, validation, seed)
        name, k = fit.key
        return self.folder / f"{name}-k{k}-{fit.window}-seed{seed}-{key[:12]}.safetensors", key
