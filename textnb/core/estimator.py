"""Settings handled as scikit-learn's tools expect, without importing it."""

import inspect
import math
import sys
from copy import deepcopy
from numbers import Integral, Real
from typing import Any, Self


class NotFittedError(ValueError, AttributeError):
    """The model was used before it had learned anything."""


def _defaults(estimator: object) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(type(estimator)).parameters.items()}


class Estimator:
    """Constructor arguments are kept as given, under their own names, and checked by `fit`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _defaults(self)}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise ValueError(
                f"{type(self).__name__} has no setting {min(unknown)!r}; "
                f"choose from: {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> Any:
        """Return what scikit-learn's tools may pass to each method, such as `sample_weight`."""
        # Only scikit-learn and its users call this, so importing textnb never loads it.
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):  # the name that scikit-learn's `clone` carries over
            return deepcopy(self._metadata_request)
        requests = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "partial_fit", "score"):
            for name in self._metadata(method):
                getattr(requests, method).add_request(param=name, alias=None)
        return requests

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        return self._request("fit", requests)

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        return self._request("partial_fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        return self._request("score", requests)

    def _request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        routing, known = self.get_metadata_routing(), self._metadata(method)
        for name, alias in requests.items():
            if name not in known:
                raise TypeError(f"{method} takes no {name!r}; it can be passed: {known}")
            getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = routing
        return self

    def _metadata(self, method: str) -> list[str]:
        """Return the arguments that a method takes after the inputs and labels."""
        found = getattr(self, method, None)
        return list(inspect.signature(found).parameters)[2:] if found else []

    def __repr__(self) -> str:
        defaults = _defaults(self)
        given = self.get_params().items()
        changed = (f"{k}={v!r}" for k, v in given if repr(v) != repr(defaults[k]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def _not_fitted(self) -> Exception:
        # scikit-learn's tools catch their own class; it is only ever wanted if they are loaded.
        error: type[Exception] = getattr(
            sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError
        )
        return error(f"this {type(self).__name__} is not fitted yet; call fit first")


def check_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return a setting as a finite float from `low` to `high`, or say what it should be."""
    is_number = isinstance(value, (int, float, Real)) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= value <= high):
        span = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def check_whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return a setting as an int from `low` to `high`, or say what it should be."""
    is_whole = isinstance(value, (int, Integral)) and not isinstance(value, bool)
    if not (is_whole and low <= value <= high):
        span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)
