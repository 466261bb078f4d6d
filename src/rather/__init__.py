"""Why this, rather than that? Contrastive explanations for text models."""

import lazy_loader

from rather import features  # noqa: F401  (it fills the registry)
from rather.core.registry import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
