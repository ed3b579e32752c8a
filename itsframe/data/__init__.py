"""Series in NumPy: how they are held, found, cached, split and summarised."""
