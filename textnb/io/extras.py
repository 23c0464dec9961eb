"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which the {extra!r} extra brings: "
            f'run pip install ".[{extra}]" in a clone of textnb'
        ) from error
