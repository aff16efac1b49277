"""Blends of a race's entries and the panel's characteristics. They fit nothing themselves."""
