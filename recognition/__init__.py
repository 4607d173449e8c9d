"""Weather recognition from images, without any access to a database, the network or the clock.

The service uses `inference`. The names below are the Python API of docs/methods.md, imported lazily for fast start-up.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from weathercam.recognition.evaluation.benchmark import Result, compare, evaluate, train
    from weathercam.recognition.evaluation.methods import Answer, Method
    from weathercam.recognition.evaluation.metrics import Scores
    from weathercam.recognition.evaluation.plots import plot

__all__ = ["Answer", "Method", "Result", "Scores", "compare", "evaluate", "plot", "train"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = {"Answer": "methods", "Method": "methods", "Scores": "metrics", "plot": "plots"}
    return getattr(import_module(f"{__name__}.evaluation.{modules.get(name, 'benchmark')}"), name)
