"""Factor models, r ≈ β(z)'f, and the premia that turn them into forecasters."""
