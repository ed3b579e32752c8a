"""The ways in which components are wired into a model."""
