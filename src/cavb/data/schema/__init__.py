"""Which column of a panel is which, and the plain panel that results."""
