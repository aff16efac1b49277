"""Files and frames in, a `Panel` out."""

from cavb.data.load import LoadedPanel, Source, load_panel
from cavb.data.settings import DataSettings

__all__ = ["DataSettings", "LoadedPanel", "Source", "load_panel"]
