"""Numerics that need only a panel's monthly moments."""
