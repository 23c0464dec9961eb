"""Format 1's blends, which had negative coefficients or kept rows, as blends that do neither."""

from dataclasses import replace

import numpy as np

from textnb.blend.calibration import Blend, calibrated
from textnb.blend.corrections import Corrections
from textnb.blend.history import COVARIATES, History, Quadratic
from textnb.blend.holdout import Scores, candidates
from textnb.blend.sources import Layout, Sources
from textnb.core.csr import Array
from textnb.core.labels import origins, regrouped
from textnb.io.modelfile import Stored
from textnb.naive_bayes.tally import Tally
from textnb.tables.table import Table
from textnb.text.learning import TEXT
from textnb.text.source import TextSource, coverage
from textnb.text.vocabulary import TOKEN

# A table's weights were fitted on up to this many rows, each worth about this much precision.
_TABLE_SAMPLE, _PRECISION_OF_A_ROW = 10_000, 0.05


def with_text_blend(new: Stored, old: Stored, kind: type[TextSource]) -> Stored:
    """Fit the blend again to the held-out scores in the file, if it has any that still apply."""
    tally = Tally.restored(
        new, lambda s, classes: Sources({TEXT: kind.restored(s.part(TEXT), classes)})
    )
    source, sample = tally.statistic.by_name[TEXT], old.part("sample").arrays
    assert isinstance(source, TextSource)
    recipe, table = source.recipe, source.table
    # The texts' lengths were not kept. Their mean number of distinct words stands in.
    is_word = source.vocabulary.forms == TOKEN
    words = (
        table.document_frequency(is_word.nonzero()[0]).sum() / tally.total * kind.is_whole_record
    )

    def held_out(layout: Layout, coefficients: Array) -> Scores | None:
        # `sizes` has the root of each class's texts when the scores were taken.
        then = sample["sizes"].astype(float) ** 2
        usable = then.all(axis=1) & sample["truth"].any(axis=1)
        if tally.multilabel or not usable.any():
            return None
        then, truth, known = then[usable], sample["truth"][usable], sample["known"][usable]
        parts = sample["parts"][usable].astype(np.float32).transpose(0, 2, 1).copy()
        # A class-size part was stored without its shape.
        shapes = recipe.dense(recipe.sizes(source.table.totals, 1))[recipe.shape_of]
        parts *= np.where(recipe.corrections[:, None], shapes, 1).T.astype(np.float32)
        overlap = np.minimum(then, tally.class_counts).sum(axis=1)
        weights = (overlap / np.maximum(then, tally.class_counts).sum(axis=1)) ** 2
        base = np.log(np.maximum(weights @ truth / weights.sum(), 1e-20))
        chosen = candidates(tally, parts, truth, base, coefficients, 1)
        zeros = np.zeros(len(parts))
        about = zeros == 0, parts.mean(axis=1), coverage(known.astype(float)), zeros + words, zeros
        return Scores._make([*chosen, *about, weights, np.outer(weights, [1, 1])])

    return _with_blend(new, *calibrated(tally, held_out, History.empty()))


def with_table_blend(new: Stored, old: Stored, texts: dict[str, Stored]) -> Stored:
    """Keep the columns' weights. A text column's weight now multiplies its refitted blend."""
    tally: Tally[Sources] = Tally.restored(new, Table.restored)
    layout, weights = tally.statistic.layout(tally.unit), old.arrays["coefficients"].tolist()
    coefficients = layout.parts.default.copy()
    offsets = np.zeros((len(tally.classes), COVARIATES))
    offsets[:, 0] = old.arrays["offsets"]
    for name, slot in layout.slots.items():
        if not isinstance(tally.statistic.by_name[name], TextSource):
            coefficients[slot] = [weights.pop(0) for _ in coefficients[slot]]
        elif (weight := weights.pop(0)) >= 0 and (text := texts.get(name)):
            coefficients[slot] = weight * text.arrays["blend/coefficients"]
            places = origins(text.header["classes"], tally.classes)
            offsets += weight * regrouped(text.arrays["blend/offsets"], places)

    precision = min(tally.records, _TABLE_SAMPLE) * _PRECISION_OF_A_ROW
    by_offset = np.zeros_like(offsets)
    by_offset[:, 0] = precision / len(offsets)
    shift = precision * (coefficients - layout.parts.default)
    history = replace(
        History.empty().faded(tally.classes, tally.class_counts, layout.names),
        coefficients=Quadratic(precision * np.eye(len(shift)), shift),
        offsets=Quadratic(by_offset, by_offset * offsets),
    )
    return _with_blend(new, Blend(coefficients, offsets, 0.0, 0.0, old.header["accuracy"]), history)


def _with_blend(new: Stored, blend: Blend, history: History) -> Stored:
    new.nest("blend", blend.stored())
    new.nest("history", history.stored())
    new.nest("corrections", Corrections().stored())
    return new
