"""An encoder in the library's other tools, and the errors that it can meet."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import textnb
from textnb import TextClassifier
from textnb.answers import answer_columns
from textnb.cli import main
from textnb.io import terminal
from textnb.text import classifier
from textnb.text.encoder import pretrained


@pytest.fixture
def model(stand_in, pets):
    return TextClassifier(encoder=stand_in()).fit(*pets)


@pytest.fixture
def by_name(stand_in, monkeypatch):
    """Let a name open the stand-in, and list whether each opening was allowed to download."""
    downloads = []

    def opened(name, download):
        downloads.append(download)
        return stand_in(seed=len(name))

    monkeypatch.setattr(pretrained, "Pretrained", opened)
    return downloads


def test_a_text_with_no_known_word_is_answered_but_may_be_unsure(model, stand_in, pets, topics):
    assert list(model.predict(["hound", "kitten"])) == ["dog", "cat"]
    assert model.explain("hound").terms[0].term == "(encoder)"
    assert not model.classify("hound").unsure
    # Among many held-out texts, none had so few known words.
    model.set_params(encoder=stand_in(dimensions=128)).fit(pets[0] + topics[0], pets[1] + topics[1])
    label, _, unsure = model.classify("hound puppy " * 20)
    assert (label, unsure) == ("dog", True)


def test_tags_use_it_too(stand_in, pets):
    model = TextClassifier(encoder=stand_in()).fit(pets[0], [[label] for label in pets[1]])
    assert model.predict(["hound", "kitten"]) == [["dog"], ["cat"]]


def test_an_encoder_of_noise_is_turned_down(topics):
    class Noise:
        def encode(self, texts):
            return [np.random.default_rng(list(text.encode())).normal(size=24) for text in texts]

    alone = TextClassifier().fit(*topics).held_out_accuracy_
    assert TextClassifier(encoder=Noise()).fit(*topics).held_out_accuracy_ > alone - 0.05


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X, y: model.fit(X, y).held_out_accuracy_,
        lambda model, X, y: model.partial_fit(X, y).held_out_accuracy_,
        lambda model, X, y: model.classify_many(X),
        lambda model, X, y: list(map(model.explain, X)),
        textnb.cross_validate,
        textnb.evaluate,
    ],
)
def test_each_text_is_encoded_once(model, pets, call):
    model.encoder.seen.clear()
    call(model, *pets)
    seen = Counter(model.encoder.seen)
    assert [seen[text] for text in pets[0]] == [1] * 12


def test_ranked_answers_encode_each_text_once(model, pets):
    model.encoder.seen.clear()
    labels, _, _, first, _, second, _ = answer_columns(model, pets[0], top_k=2)
    assert model.encoder.seen == pets[0]
    assert labels == first == pets[1]
    assert second == pets[1][::-1]


def test_it_goes_with_unlabelled_text(stand_in, topics, tmp_path):
    (texts, labels), encoder = topics, stand_in()
    model = TextClassifier(encoder=encoder).fit(texts[:40], labels[:40], unlabelled=texts[40:])
    assert max(Counter(encoder.seen).values()) == 1
    model.partial_fit(texts[40:50], labels[40:50]).save(path := tmp_path / "m.nb")
    assert_allclose(textnb.load(path, encoder).predict_proba(texts), model.predict_proba(texts))
    why = model.prune().explain(texts[60])
    assert why.baseline + sum(value for _, value in why) == pytest.approx(why.score)


def test_keywords_and_a_pool_encode_each_text_once(stand_in, pets):
    encoder, names = stand_in(), ["dog", "cat"]
    model = TextClassifier(encoder=encoder).fit(names, names, unlabelled=pets[0])
    assert max(Counter(encoder.seen).values()) == 1
    assert list(model.predict(["hound", "kitten"])) == names


def test_a_progress_bar_shows_on_a_terminal(model, pets, monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setattr(classifier, "_ENCODED_TEXTS", 4)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    model.fit(*pets).predict(pets[0])
    shown = capsys.readouterr().err
    assert "learning" in shown
    assert "labelling" in shown


def test_scikit_learn_can_clone_it(model, pets):
    assert_allclose(clone(model).fit(*pets).predict_proba(["x"]), model.predict_proba(["x"]))
    assert cross_val_score(make_pipeline(model), *pets, cv=2).mean() == 1


def test_dask_gives_the_model_of_one_fit(by_name, topics):
    dask, bag = pytest.importorskip("dask"), pytest.importorskip("dask.bag")
    pairs = bag.from_sequence(list(zip(*topics, strict=True)), npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        model = textnb.distributed.fit(TextClassifier(encoder="a/b"), pairs)
        answers = textnb.distributed.predict(model, pairs.pluck(0)).compute()
    alone = TextClassifier(encoder="a/b").fit(*topics)
    assert answers == list(alone.predict(topics[0]))
    assert_allclose(model.predict_proba(topics[0]), alone.predict_proba(topics[0]), atol=1e-4)


def test_a_saved_model_learns_retunes_and_shrinks(stand_in, topics, tmp_path):
    TextClassifier(encoder=stand_in()).fit(*topics).save(path := tmp_path / "m.nb")
    model = textnb.load(path, encoder=stand_in()).retune(*topics).partial_fit(["dog"], ["pets"])
    assert dict(model.prune(max_terms=5).explain("hound", "pets"))["(encoder)"] > 0


def test_another_encoder_is_refused(model, stand_in, pets, tmp_path):
    model.save(path := tmp_path / "m.nb")
    for other in stand_in(seed=1), stand_in(dimensions=8):
        with pytest.raises(ValueError, match="other embeddings"):
            textnb.load(path, encoder=other)
        with pytest.raises(ValueError, match="different embeddings"):
            model.merge(TextClassifier(encoder=other).fit(*pets))
        with pytest.raises(ValueError, match="other embeddings"):
            TextClassifier(encoder=other).merge(model)
    with pytest.raises(ValueError, match="other embeddings"):
        model.set_params(encoder=stand_in(seed=1)).predict(["dog"])
    with pytest.raises(ValueError, match=r"load\(path, encoder="):
        textnb.load(path)


def test_a_model_without_an_encoder_cannot_be_given_one(model, pets, tmp_path):
    (plain := TextClassifier().fit(*pets)).save(path := tmp_path / "m.nb")
    with pytest.raises(ValueError, match="without an encoder"):
        textnb.load(path, encoder=model.encoder)
    for first, second in (plain, model), (model, plain):
        with pytest.raises(ValueError, match="one that has none"):
            first.merge(second)
    with pytest.raises(ValueError, match="call fit"):
        plain.set_params(encoder=model.encoder).partial_fit(*pets)


def test_only_training_from_nothing_may_download(by_name, stand_in, pets, tmp_path):
    TextClassifier(encoder="a/b").fit(*pets).save(path := tmp_path / "m.nb")
    assert textnb.load(path).partial_fit(*pets).encoder == "a/b"
    textnb.load(path, encoder=stand_in(seed=3)).save(path)
    assert textnb.load(path).encoder == "a/b"
    textnb.load(path, encoder="c/d").save(path)
    assert textnb.load(path).encoder == "c/d"
    assert by_name == [True, False, False, False, False]


@pytest.mark.parametrize("setting", [5, "", b"name", str, lambda texts: texts])
def test_a_setting_that_is_no_encoder(setting, pets):
    with pytest.raises(ValueError, match="encoder must be"):
        TextClassifier(encoder=setting).fit(*pets)


@pytest.mark.parametrize("output", [None, "abc", [[1.0]], [1, 2, 3], [[1], [1, 2], [1]], [[]] * 3])
def test_output_that_is_no_embedding(output, pets):
    class Broken:
        def encode(self, texts):
            return output

    with pytest.raises(ValueError, match="a row of finite numbers for each text"):
        TextClassifier(encoder=Broken()).fit(*pets)


def test_a_textbook_model_takes_no_encoder(stand_in, pets):
    with pytest.raises(ValueError, match="model='auto'"):
        TextClassifier("multinomial", encoder=stand_in()).fit(*pets)


def test_a_missing_extra_is_named(pets, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[encoder\]"'):
        TextClassifier(encoder="a/b").fit(*pets)


def test_a_model_without_one_does_not_import_torch():
    code = (
        "import sys, textnb; textnb.TextClassifier().fit(['a', 'b'], [0, 1]).predict(['a']);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_commands(by_name, corpora_dir, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = str(corpora_dir / "topics.csv")
    assert main(["train", data, "-o", "m.nb", "--encoder", "a/b"]) == 0
    assert main(["learn", "m.nb", data]) == 0
    assert main(["predict", "m.nb", data, "-o", "answers.csv"]) == 0
    assert by_name == [True, False, False]
    # These read no text, so they need no encoder.
    assert main(["merge", "m.nb", "m.nb", "-o", "twice.nb"]) == 0
    assert main(["prune", "m.nb", "-o", "small.nb"]) == 0
    capsys.readouterr()
    assert main(["inspect", "small.nb", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["settings"]["encoder"] == "a/b"
    assert len(by_name) == 3
    assert main(["train", data, "-o", "t.nb", "--table", "--encoder", "a/b"]) == 2
