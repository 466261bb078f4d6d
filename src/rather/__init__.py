"""Why this, rather than that? Contrastive explanations for text models."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rather import study
    from rather.analysis.cluster.job import cluster
    from rather.analysis.compare import compare
    from rather.analysis.concept import concept
    from rather.analysis.confusable import confusable
    from rather.analysis.errors.job import errors
    from rather.analysis.rank_foils import rank_foils
    from rather.analysis.states import hidden_states
    from rather.core.errors import RatherError
    from rather.core.explanation import Explanation, stack
    from rather.core.formats import read
    from rather.core.outcomes import REST, any_of
    from rather.data.runs import read_run, run
    from rather.evaluation.alignment import evaluate_alignment
    from rather.evaluation.faithfulness import evaluate_faithfulness
    from rather.evaluation.staining import evaluate_staining
    from rather.model import Model, load, wrap
    from rather.web.serve import serve

__version__ = "0.1.0"
__all__ = [
    "REST",
    "Explanation",
    "Model",
    "RatherError",
    "any_of",
    "cluster",
    "compare",
    "concept",
    "confusable",
    "errors",
    "evaluate_alignment",
    "evaluate_faithfulness",
    "evaluate_staining",
    "hidden_states",
    "load",
    "rank_foils",
    "read",
    "read_run",
    "run",
    "serve",
    "stack",
    "study",
    "wrap",
]

# Names load on first use, so that `rather --help` and `rather.read` never wait for torch.
_HOMES = {
    "REST": "core.outcomes",
    "Explanation": "core.explanation",
    "Model": "model",
    "RatherError": "core.errors",
    "any_of": "core.outcomes",
    "cluster": "analysis.cluster.job",
    "compare": "analysis.compare",
    "concept": "analysis.concept",
    "confusable": "analysis.confusable",
    "errors": "analysis.errors.job",
    "evaluate_alignment": "evaluation.alignment",
    "evaluate_faithfulness": "evaluation.faithfulness",
    "evaluate_staining": "evaluation.staining",
    "hidden_states": "analysis.states",
    "load": "model",
    "rank_foils": "analysis.rank_foils",
    "read": "core.formats",
    "read_run": "data.runs",
    "run": "data.runs",
    "serve": "web.serve",
    "stack": "core.explanation",
    "wrap": "model",
}


def __getattr__(name: str) -> Any:
    if name == "study":
        return importlib.import_module("rather.study")
    if name not in _HOMES:
        raise AttributeError(f"module 'rather' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rather.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
