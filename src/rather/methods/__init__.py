"""Attribution methods and the flip. They see only decisions. `core.settings.METHODS` lists them."""
