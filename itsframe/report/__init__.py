"""From folders of results to rankings, tables and figures. Nothing here imports torch."""
