"""Turns a question into a `Decision`, which is all that methods see of a model.

- `backend`: the protocol that a kind of model fulfils, and `abilities`, what only some can do.
- `labels`, `language`, `generator`, `ranking`: what kinds of model share, wherever they run.
- `function`, `prompted`, `hf`, `served`: the kinds of model.
- `text`: from the user's text to tokens, and back.
"""
