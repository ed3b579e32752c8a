"""Where a model looked and what mattered to it, as a table, a figure or a page."""
