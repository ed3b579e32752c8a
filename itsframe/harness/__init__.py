"""A whole run, from a config to its folder."""
