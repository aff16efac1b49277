"""The report's tables, each laid out once for every way of showing it."""
