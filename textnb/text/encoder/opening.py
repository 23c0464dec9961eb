"""Opening a classifier's encoder, and keeping it the one that its model was trained with."""

from typing import Any

from textnb.blend.classifier import BlendedClassifier
from textnb.blend.model import Model
from textnb.blend.sources import Sources
from textnb.text.encoder.embedding import Encoder
from textnb.text.encoder.source import ENCODER, encoder_source


class EncoderOwner(BlendedClassifier):
    encoder: Any = None
    _opened: Encoder | None = None

    def _encoder(self, model: Model | None) -> Encoder | None:
        """Return the encoder that the model was trained with, or that a new one is to have."""
        if model is None:
            if self.encoder is None:
                return None
            self._opened = Encoder(self.encoder)
        elif not (source := encoder_source(model)):
            return None
        elif not (self._opened and self._opened.serves(self.encoder, source.fingerprint)):
            self._opened = Encoder(self.encoder, source.fingerprint)
        return self._opened

    def _use_encoder(self, encoder: Any = None) -> None:
        """Open the encoder now, not at the first text. One that is given replaces the file's."""
        model = self._fitted()
        self.encoder = self.encoder if encoder is None else encoder
        if (opened := self._encoder(model)) and (source := encoder_source(model)):
            renamed = source.named(opened.fingerprint.name)
            self._model = model.with_sources(Sources({**model.sources, ENCODER: renamed}))

    def _check_mergeable(self, other: Any) -> None:
        super()._check_mergeable(other)
        if self._has_encoder() != other._has_encoder():
            raise ValueError(
                "cannot merge a model that has an encoder with one that has none; "
                "train both with the same encoder"
            )
        if other._model and not self._model and self.encoder != other.encoder:
            # With no fingerprint of its own to compare, it has to ask its encoder.
            self._encoder(other._model)

    def _has_encoder(self) -> bool:
        return ENCODER in self._model.sources if self._model else self.encoder is not None
