"""With a data file, `labels` names the file's integers. It names a model's only if it has none."""

import copy
from typing import TYPE_CHECKING

from rather.data.labels import Labels, map_labels

if TYPE_CHECKING:
    from rather.model import Model


def with_label_names(model: "Model", labels: Labels | None) -> "Model":
    """`model`, or a view of it whose LABEL_0, LABEL_1... have the names in `labels`."""
    if labels is None or not model.labels:
        return model
    names = map_labels({}, model.labels, labels).names
    # Pairs point to the model's own names, which must therefore stay.
    if names == model.labels or set(names) - set(_listed(labels)):
        return model
    return renamed(model, names)


def renamed(model: "Model", names: tuple[str, ...]) -> "Model":
    adapter = copy.copy(model._adapter)
    adapter.labels = names
    return type(model)(adapter)


def _listed(labels: Labels) -> list[str]:
    if hasattr(labels, "keys"):
        return []
    return [
        str(name).strip() for name in (labels.split(",") if isinstance(labels, str) else labels)
    ]
