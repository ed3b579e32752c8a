"""Help for those who write plugins: a package to start from, and checks of the contract."""
