"""Filters over streams of irregular observations, worked out for all steps at once."""
