"""The monthly panel that every model reads."""

from cavb.panel.moments import Moments
from cavb.panel.months import month_end, month_label, parse_month
from cavb.panel.panel import Panel, Profile
from cavb.panel.section import CrossSection, Formation
from cavb.panel.window import Window

__all__ = [
    "CrossSection",
    "Formation",
    "Moments",
    "Panel",
    "Profile",
    "Window",
    "month_end",
    "month_label",
    "parse_month",
]
