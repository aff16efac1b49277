"""Scores within groups of stocks, by size and by sector. All months are worked out at once."""
