"""Files and frames in, a `Panel` out."""

from cavb.data.load import LoadedPanel, load_panel
from cavb.data.series import read_series
from cavb.data.settings import DataSettings
from cavb.data.tables import Source

__all__ = ["DataSettings", "LoadedPanel", "Source", "load_panel", "read_series"]
