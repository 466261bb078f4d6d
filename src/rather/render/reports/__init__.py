"""Displays of the analyses' results. Importing a module registers its own."""

from rather.render.reports import (  # noqa: F401
    clusters,
    confusable,
    effects,
    errors_console,
    errors_page,
    method_reports,
    run_summary,
    study,
)
