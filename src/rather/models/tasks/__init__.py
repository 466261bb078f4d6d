"""One adapter for each kind of model. `loading.TASKS` lists them."""
