"""Files and frames in, a `Panel` out. `load.py` runs the steps, and each has its package."""

from cavb.data.companions.series import read_series
from cavb.data.io.tables import Source
from cavb.data.load import LoadedPanel, load_panel
from cavb.settings.data import DataSettings

__all__ = ["DataSettings", "LoadedPanel", "Source", "load_panel", "read_series"]
