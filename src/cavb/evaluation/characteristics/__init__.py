"""What a panel says with no model: statistics, sorts and regressions on its characteristics."""
