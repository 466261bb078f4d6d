"""Reading users' data. `read_table` gives any columns; `read_examples` finds the usual ones."""

from rather.tables.examples import Example, Examples, read_examples
from rather.tables.labels import LabelMap, better_order, map_labels
from rather.tables.rows import TableRow
from rather.tables.table import Table, read_table

__all__ = [
    "Example",
    "Examples",
    "LabelMap",
    "Table",
    "TableRow",
    "better_order",
    "map_labels",
    "read_examples",
    "read_table",
]
