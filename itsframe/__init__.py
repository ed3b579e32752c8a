"""Classify irregularly-sampled time series.

The public API is listed in `__init__.pyi`. It loads on use, so that listing plugins needs no torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
