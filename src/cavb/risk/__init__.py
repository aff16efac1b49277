"""The risk of a month to come: covariances, and each stock's distribution of returns."""
