"""From a data set's rows to a model's answers. `pipeline` is the way that every row takes."""
