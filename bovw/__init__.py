"""Bag-of-visual-words image classification and search, as scikit-learn Pipelines."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that `bovw --help`
# does not wait for the numeric stack.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
