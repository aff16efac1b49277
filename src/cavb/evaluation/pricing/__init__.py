"""Pricing tests: do a model's factors explain the mean returns of assets, or of other factors?"""
