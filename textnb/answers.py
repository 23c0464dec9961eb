"""A model's predictions as the columns that are written beside each record."""

from operator import itemgetter
from typing import Any

import numpy as np

from textnb.core.classifier import Classifier, Prediction
from textnb.core.csr import Array
from textnb.core.probability import likeliest
from textnb.io.examples import ExampleBatch, Examples
from textnb.io.writer import Numerals, Writer
from textnb.streaming import on_usable_rows

_DECIMALS = 6


def answer_names(top_k: int) -> list[str]:
    ranks = range(1, top_k + 1)
    ranked = [f"top{rank}_{name}" for rank in ranks for name in ("label", "probability")]
    return ["predicted_label", "probability", "unsure", *ranked]


def _verdict_columns(verdicts: list[Prediction]) -> list[Any]:
    labels, probabilities, unsure = (list(map(itemgetter(n), verdicts)) for n in range(3))
    return [labels, _numerals(probabilities), unsure]


def _numerals(probabilities: list[float] | Array) -> Numerals:
    """Format numbers from 0 to 1 as "%.6f" does, a digit at a time for all of them.

    `textnb predict` on 218,000 short texts takes 1.33 s with this, and 1.43 s with "%.6f".
    """
    rest = np.rint(np.array(probabilities) * 10**_DECIMALS).astype(np.int32)
    characters = np.full((len(rest), _DECIMALS + 3), ord(" "), np.uint8)
    characters[:, 1] = ord(".")
    for place in (*range(_DECIMALS + 1, 1, -1), 0):
        rest, digit = np.divmod(rest, 10)
        characters[:, place] = digit + ord("0")
    return Numerals(characters.tobytes().decode().split())


def answer_columns(model: Classifier, inputs: Any, top_k: int) -> list[Any]:
    """Return a column for each of `answer_names`."""
    if not top_k:
        return _verdict_columns(model.classify_many(inputs))
    # Calling `top_k` as well would score, and encode, each input twice.
    verdicts, ranks = [], []
    for block in model.scored_blocks(inputs):
        verdicts += block.verdicts
        ranks.append(likeliest(block.scores, top_k, model.multilabel_))
    columns = _verdict_columns(verdicts)
    by_rank = (np.concatenate(side).T for side in zip(*ranks, strict=True))
    for best, chances in zip(*by_rank, strict=True):
        columns += [model.classes_[best].tolist(), _numerals(chances)]
    return columns


def write_answers(
    model: Classifier, examples: Examples, part: ExampleBatch, out: Writer, top_k: int
) -> None:
    answers = on_usable_rows(lambda inputs, _: answer_columns(model, inputs, top_k), examples, part)
    out.write(part.batch, *answers)
