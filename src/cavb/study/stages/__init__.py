"""The five stages of a study, in their order: fit, combine, predict, allocate and score."""
