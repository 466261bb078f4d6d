"""The mathematics of the last hidden state. Arrays only, so it serves any neural classifier."""

from rather.features.concepts.affine import AffineMap
from rather.features.concepts.amnesic import erase_concept
from rather.features.concepts.head import Head
from rather.features.foils.projections import projection, rank_projections

__all__ = ["AffineMap", "Head", "erase_concept", "projection", "rank_projections"]
