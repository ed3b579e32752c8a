"""Many runs: suites of them, and searches for settings. Only the workers import torch."""
