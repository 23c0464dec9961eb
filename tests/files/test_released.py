"""Tuned models that a release saved: long texts in several scripts, tags, mail and a table.

The texts in training.json are generated from model-written word lists.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import textnb
from textnb.io import modelfile
from textnb.io.modelfile import FORMAT_VERSION
from textnb.migration.format1 import format1

TUNED = Path(__file__).parent / "released" / "format1" / "tuned"
TRAINING = json.loads((TUNED / "training.json").read_text(encoding="utf-8"))


@pytest.fixture(params=TRAINING)
def released(request):
    """A model as a release saved it, its training inputs and labels, and its accuracy on them."""
    record = TRAINING[request.param]
    model = textnb.load(TUNED / f"{request.param}.nb")
    return model, record["inputs"], record["labels"], record["accuracy"]


def test_it_is_as_accurate_as_it_was(released):
    model, inputs, labels, accuracy = released
    assert model.score(inputs, labels) > accuracy - 0.03


def test_it_forgets_every_term_that_it_learned(released):
    model, inputs, labels, _ = released
    # Forgetting is refused if a text yields a term that was not counted, or a class ends with any.
    model.forget(inputs, labels)
    if isinstance(model, textnb.MailFilter):
        assert model.n_terms_ == 0
    else:
        assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize("name", ["text", "table"])
def test_a_pruned_one_still_predicts(name):
    record = TRAINING[name]
    model = textnb.load(TUNED / f"{name}-pruned.nb")
    assert model.score(record["inputs"], record["labels"]) > 0.9


def test_it_goes_on_learning_and_is_saved_in_todays_format_without_its_rows(released, tmp_path):
    model, inputs, labels, accuracy = released
    model.forget(inputs[:20], labels[:20]).partial_fit(inputs[:20], labels[:20])
    model.save(tmp_path / "m.nb")
    assert textnb.load(tmp_path / "m.nb").score(inputs, labels) > accuracy - 0.03
    with np.load(tmp_path / "m.nb") as archive:
        assert json.loads(archive["textnb.json"])["format"] == FORMAT_VERSION
        assert not [name for name in archive if "sample" in name]


def test_its_blend_is_fitted_again_without_negative_coefficients():
    with modelfile.opened(TUNED / "text.nb") as (_, old):
        old.arrays["learned/blend/calibration/coefficients"] = np.full(13, -1.0)
        model = textnb.TextClassifier.from_stored(format1(old))
    fitted = model._fitted()
    assert (fitted.blend.coefficients[~fitted.layout.parts.signed] >= 0).all()
    assert model.held_out_accuracy_ == pytest.approx(
        TRAINING["text"]["held_out_accuracy"], abs=0.03
    )


def test_retuning_lets_a_released_model_turn_away_strays():
    model, record = textnb.load(TUNED / "text.nb"), TRAINING["text"]
    assert model._fitted().scope is None
    outcomes = model.retune(record["inputs"], record["labels"])._fitted().outcomes
    assert outcomes.known_share.all()
    assert model._fitted().scope is not None
