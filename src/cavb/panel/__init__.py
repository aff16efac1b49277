"""The monthly panel that every model reads."""

from cavb.panel.dates import month_end
from cavb.panel.moments import Moments
from cavb.panel.month import CrossSection, Past
from cavb.panel.panel import Panel, Profile
from cavb.panel.sides import SIDE_COLUMNS
from cavb.panel.window import Window

__all__ = [
    "SIDE_COLUMNS",
    "CrossSection",
    "Moments",
    "Panel",
    "Past",
    "Profile",
    "Window",
    "month_end",
]
