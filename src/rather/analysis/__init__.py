"""Analyses of a model over many inputs."""
