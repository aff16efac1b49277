"""A study's results as text for a terminal and as a page."""
