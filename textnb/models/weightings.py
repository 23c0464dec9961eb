"""The weightings that the default model blends."""

import numpy as np

from textnb.models import textbook
from textnb.models.counts import Margins, TermCounts
from textnb.models.rows import Array, segment_sums
from textnb.models.rules import against_rest
from textnb.models.weights import Weights

GROUPS = 2
ALPHAS = (0.03, 3.0)


def weightings(counts: TermCounts, margins: Margins, multilabel: bool) -> list[Weights]:
    rows = counts.by_class
    totals = margins.by_class
    out = []
    for alpha in ALPHAS:
        m = textbook.multinomial(rows, totals, alpha)
        out.append(m)
        out.append(
            against_rest(counts, margins, alpha)
            if multilabel
            else textbook.complement(rows, totals, alpha)
        )
        unseen = np.exp(m.basis[0])
        u = unseen[rows.columns]
        extra = rows.values * u / alpha
        z = segment_sums(extra, rows.bounds) + unseen.sum()
        out.append(
            Weights(
                rows._replace(values=extra / z.repeat(rows.lengths)), (1 / z)[:, None], unseen[None]
            )
        )
        lu = m.basis[0][rows.columns]
        s = (
            segment_sums((extra + u) * (m.seen.values + lu) - u * lu, rows.bounds)
            + unseen @ m.basis[0]
        )
        h = np.log(z) - s / z
        conf = np.sqrt(np.maximum(1 - h / np.log(max(len(unseen), 2)), 0))
        out.append(
            Weights(
                rows._replace(values=m.seen.values * conf.repeat(rows.lengths)),
                conf[:, None],
                m.basis - m.basis.mean(),
            )
        )
    return out


def untuned(multilabel: bool) -> Array:
    c = np.zeros((GROUPS, 8))
    c[0, 3], c[1, 3], c[1, 5] = 0.55, 0.29, 1.22
    return c


def sharpness(margins: Margins) -> float:
    return float((len(margins.by_class.documents) / 2) ** 0.3 * (margins.documents / 1000) ** 0.09)


def length_scale(known: Array) -> Array:
    scale: Array = np.maximum(known, 1) ** -0.5
    return scale
