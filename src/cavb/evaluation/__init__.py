"""Scores and inference, from predictions or from a study's stored tables. It knows no model."""
