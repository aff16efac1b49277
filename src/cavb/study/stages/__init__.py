"""The five stages of a study, in their order: fit, predict, combine, allocate and score."""
