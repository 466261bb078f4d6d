"""A study of whether explanations help people to predict a model. See docs/study.md."""

from rather.features.study.analysis import results
from rather.features.study.creating import create
from rather.features.study.serving import links, serve

__all__ = ["create", "links", "results", "serve"]
