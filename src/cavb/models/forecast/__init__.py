"""Models that forecast returns directly, with no factors."""
