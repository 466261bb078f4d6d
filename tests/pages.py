"""A check that every page must pass in a browser."""

import pytest


def accessible(page):
    """axe-core finds nothing serious."""
    found = pytest.importorskip("axe_playwright_python.sync_playwright").Axe().run(page)
    grave = [v for v in found.response["violations"] if v["impact"] in ("serious", "critical")]
    assert not [(each["id"], each["nodes"][0]["html"]) for each in grave]
