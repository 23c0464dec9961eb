"""Making a trained text model smaller."""

import math
from collections.abc import Callable

from textnb.blend.model import Model
from textnb.blend.sources import Sources
from textnb.core.estimator import check_whole
from textnb.io.errors import Option, OptionError
from textnb.text.encoder.source import ENCODER, encoder_source
from textnb.text.learning import TEXT, text_source
from textnb.text.unlabelled.fitting import soft_source, with_fewer_soft_terms

# Each try at a file size keeps at most this share of the last one's terms, so that it ends.
_LEAST_SHRINKING = 0.97


def pruned(
    model: Model, max_terms: int | None, max_bytes: int | None, file_size: Callable[[Model], int]
) -> Model:
    """Return a copy with the commonest terms that fit both limits."""
    if max_terms is None and max_bytes is None:
        return _without_singles(model)
    source, others = text_source(model), dict(model.sources)
    room = math.inf if max_bytes is None else check_whole("max_bytes", max_bytes, 1)
    terms = max(source.table.size, soft.size if (soft := soft_source(model)) else 0)
    count = terms if max_terms is None else check_whole("max_terms", max_terms, 1)
    while True:
        source = source.keeping(source.commonest(count))
        smaller = with_fewer_soft_terms(model.pruned(Sources(others | {TEXT: source})), count)
        if not max_bytes or (size := file_size(smaller)) <= room:
            return smaller
        if (terms := min(terms, count)) <= 1:
            raise OptionError(
                Option("max_bytes=", "--max-size"),
                f" is too small for any model; allow {size:,} or more",
            )
        count = max(int(terms * min(room / size, _LEAST_SHRINKING)), 1)


def _without_singles(model: Model) -> Model:
    kept = dict(model.sources) | {TEXT: text_source(model).without_singles(model.tally.unit)}
    if embedded := encoder_source(model):
        kept[ENCODER] = embedded.without_singles(model.tally.unit)
    return model.pruned(Sources(kept))
