"""A study's results as text for a terminal, as a page, and as LaTeX and CSV."""
