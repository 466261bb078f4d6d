"""An explanation for every row of a data set: `run` writes them, and `read_run` reads them back."""
