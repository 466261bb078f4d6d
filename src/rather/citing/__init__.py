"""Which parts of some documents gave an answer. `sources` plans what `cite` asks the model."""
