"""From a user's files or frames to series: files, then a table, then roles, then samples."""
