"""cavb-alpha: a CAVB for explaining returns and for risk, and a blend of learners for forecasts."""
