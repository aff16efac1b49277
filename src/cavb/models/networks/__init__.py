"""The layers, losses and single trainer from which every neural model is built."""
