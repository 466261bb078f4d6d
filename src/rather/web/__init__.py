"""The explorer and the study, in the browser. Needs the extra `web`."""
