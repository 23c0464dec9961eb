"""A model's classes, settings and sizes, as plain data."""

from typing import Any

from textnb.core.labels import plain_priors


def describe(model: Any, path: str, size: int) -> dict[str, Any]:
    """Describe a saved model of any kind as plain data."""
    counts = [int(n) if n == int(n) else n for n in model.class_count_.tolist()]
    documents = getattr(model, "documents_", sum(counts))
    facts = {
        "file": path,
        "bytes": size,
        "kind": type(model).__name__,
        "documents": documents,
        "classes": dict(zip(map(str, model.classes_.tolist()), counts, strict=True)),
        "multilabel": model.multilabel_,
        "held_out_accuracy": getattr(model, "held_out_accuracy_", None),
        "accuracy_with_repeats": getattr(model, "accuracy_with_repeats_", None),
        "majority_baseline": max(counts) / documents
        if documents and not model.multilabel_
        else None,
        "settings": {name: _plain(name, value) for name, value in model.get_params().items()},
        "trained_on": model.trained_on,
    }
    if hasattr(model, "n_terms_"):
        facts["terms"] = model.n_terms_
        facts["dropped_terms"] = getattr(model, "dropped_terms_", 0)
    if model.multilabel_:
        facts["tag_cutoffs"] = {str(tag): cutoff for tag, cutoff in model.tag_cutoffs_.items()}
    if unlabelled := getattr(model, "unlabelled_documents_", 0):
        facts["unlabelled_documents"] = unlabelled
    if model.input_kind == "table":
        weights = model.column_weights_
        facts["columns"] = {
            name: {"type": kind, "weight": weights.get(name)}
            for name, kind in model.column_types_.items()
        }
    return facts


def _plain(name: str, setting: Any) -> Any:
    if name == "priors" and not isinstance(setting, dict):
        return plain_priors(setting)
    return setting.settings() if hasattr(setting, "settings") else setting
