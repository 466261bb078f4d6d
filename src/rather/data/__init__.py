"""Reading users' data. `read_table` gives any columns; `read_examples` finds the usual ones."""

from rather.data.examples import Example, Examples, read_examples
from rather.data.label_order import better_order
from rather.data.labels import LabelMap, map_labels
from rather.data.rows import Row
from rather.data.table import Table, read_table

__all__ = [
    "Example",
    "Examples",
    "LabelMap",
    "Row",
    "Table",
    "better_order",
    "map_labels",
    "read_examples",
    "read_table",
]
