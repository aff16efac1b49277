"""Files and frames in, a `Panel` out."""

from cavb.data.load import LoadedPanel, load_panel
from cavb.data.series import read_series
from cavb.data.settings import DataSettings
from cavb.data.sources.french import french_portfolios
from cavb.data.tables import Source

__all__ = [
    "DataSettings",
    "LoadedPanel",
    "Source",
    "french_portfolios",
    "load_panel",
    "read_series",
]
