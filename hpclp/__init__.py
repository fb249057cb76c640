"""Link prediction over MPI.

>>> import hpclp
>>> links = hpclp.predict("karate", index="ra", top=3)

Importing this package starts nothing and loads little: each function is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from hpclp.api.compiling import compile as compile
    from hpclp.api.evaluation import evaluate as evaluate
    from hpclp.api.evaluation import split as split
    from hpclp.api.fitting import fit as fit
    from hpclp.api.graph_files import convert as convert
    from hpclp.api.graph_files import generate as generate
    from hpclp.api.graphs import communities as communities
    from hpclp.api.graphs import datasets as datasets
    from hpclp.api.graphs import info as info
    from hpclp.api.graphs import read as read
    from hpclp.api.links import predict as predict
    from hpclp.api.links import score as score
    from hpclp.api.reporting import report as report
    from hpclp.api.reproduction import reproduce as reproduce
    from hpclp.api.scaling_study import scaling as scaling
    from hpclp.base.errors import InputError as InputError
    from hpclp.graph.graph import Graph as Graph
    from hpclp.results.result import Result as Result
    from hpclp.results.result import load as load

_HOMES = {
    "Graph": "graph.graph",
    "InputError": "base.errors",
    "Result": "results.result",
    "communities": "api.graphs",
    "compile": "api.compiling",
    "convert": "api.graph_files",
    "datasets": "api.graphs",
    "evaluate": "api.evaluation",
    "fit": "api.fitting",
    "generate": "api.graph_files",
    "info": "api.graphs",
    "load": "results.result",
    "predict": "api.links",
    "read": "api.graphs",
    "report": "api.reporting",
    "reproduce": "api.reproduction",
    "scaling": "api.scaling_study",
    "score": "api.links",
    "split": "api.evaluation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpclp' has no attribute {name!r}")
    return getattr(import_module(f"hpclp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
