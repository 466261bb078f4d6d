"""How far explanations can be trusted: by known evidence, by removal, and by a planted feature."""
