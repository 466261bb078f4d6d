"""From the text that a user typed to tokens, and back."""
