"""From a plain panel to the `Panel` that models read: gaps, lags and ranks."""
