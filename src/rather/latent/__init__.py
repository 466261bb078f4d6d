"""The mathematics of the last hidden state. Arrays only, so it serves any neural classifier."""

from rather.core.affine import AffineMap
from rather.latent.concepts import erase_concept
from rather.latent.head import Head
from rather.latent.projections import projection, rank_projections

__all__ = ["AffineMap", "Head", "erase_concept", "projection", "rank_projections"]
