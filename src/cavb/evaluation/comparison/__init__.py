"""Several studies side by side: made comparable, scored, and tested against the first."""
