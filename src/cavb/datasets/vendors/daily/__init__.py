"""Daily prices to monthly characteristics: read, adjusted, cleared of bad ticks, and summed."""

from cavb.datasets.vendors.daily.monthly import draft_daily

__all__ = ["draft_daily"]
