"""The parts of a discount-factor model, which `gan` and `agdl` share."""
