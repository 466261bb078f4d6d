"""The page that participants use, and its server."""
