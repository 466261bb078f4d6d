"""Attribution methods, one to a file. `core.settings.METHODS` lists them.

Each has `attribute(decisions) -> Iterable[Attribution]`. It takes several decisions at once so that
they can share batches.
"""
