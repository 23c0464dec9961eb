"""Opening a model file as the class that saved it."""

from importlib import import_module
from typing import Any

from textnb.core.classifier import Classifier
from textnb.io import modelfile
from textnb.registry import MODEL_MODULES


def load(path: modelfile.File, encoder: Any = None) -> Classifier:
    """Open any model, from a path or a binary file object. No code in the file is run.

    A model's encoder comes from the local cache or its folder, and is never downloaded.
    encoder: where it is instead, as a name, a folder or an object. Another encoder is refused.
    """
    model = restored(path)
    # Naming the class would import it, and other kinds of model should not wait for that.
    text_model: Any = model if model.input_kind == "text" else None
    if text_model and text_model._has_encoder():
        text_model._use_encoder(encoder)
    elif encoder is not None:
        raise ValueError("this model was trained without an encoder; leave out encoder=")
    return model


def restored(path: modelfile.File) -> Classifier:
    """Return the model in a file. If it has an encoder, that is opened at the first text."""
    with modelfile.opened(path) as (version, stored):
        if version == 1:
            from textnb.migration.format1 import format1

            stored = format1(stored)
        kind = stored.header["kind"]
        modelfile.expect(isinstance(kind, str) and kind in MODEL_MODULES, "kind of model")
        module = import_module(f"textnb.{MODEL_MODULES[kind]}")
        model_class: type[Classifier] = getattr(module, kind)
        return model_class.from_stored(stored)
