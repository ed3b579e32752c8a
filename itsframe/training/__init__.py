"""Fitting a model, scoring it and storing it."""
