"""Small scripts that reproduce the figures in the docs. Run one with `python -m`."""
