import copy
import io
import subprocess
import sys
import threading
import time
from unittest.mock import Mock

import pytest
from numpy.testing import assert_allclose

import textnb
from textnb import TextClassifier, Tokenizer
from textnb.text import chunks, learning


@pytest.fixture
def model(kind):
    return TextClassifier(kind).fit(["a b", "a c", "win cash"], ["ham", "ham", "spam"])


def test_new_words_and_classes_count_at_once(model):
    model.partial_fit(["discount voucher"], ["promo"])
    assert list(model.classes_) == ["ham", "promo", "spam"]
    assert model.classify("discount voucher").label == "promo"


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["c d"], ["ham"]),
        (["a b"], ["spam"]),
        (["a b"], ["other"]),
        (["a b", "a b"], ["ham", "ham"]),
        (["win"], ["spam"]),
        (["b"], ["ham"]),
    ],
)
def test_forgetting_what_was_not_learned_is_refused(model, texts, labels):
    before = model.predict_proba(["a b c d win"])
    with pytest.raises(ValueError, match="cannot forget"):
        model.forget(texts, labels)
    assert_allclose(model.predict_proba(["a b c d win"]), before)


def test_a_forgotten_text_leaves_the_file(model, tmp_path):
    model.partial_fit(["a zanzibar secret"], ["private"]).save(tmp_path / "m.nb")
    assert b"zanzibar" in (tmp_path / "m.nb").read_bytes()
    model.forget(["a zanzibar secret"], ["private"]).save(tmp_path / "m.nb")
    assert b"zanzibar" not in (tmp_path / "m.nb").read_bytes()
    assert b"private" not in (tmp_path / "m.nb").read_bytes()
    assert model.classify("zanzibar").unsure


def test_a_model_can_forget_everything_and_start_again(model):
    model.forget(["a b", "a c", "win cash"], ["ham", "ham", "spam"])
    with pytest.raises(ValueError, match="not fitted"):
        model.classify("a")
    assert model.partial_fit(["one", "two"], [1, 2]).classify("two").label == 2


@pytest.mark.parametrize("setting", [{"tokenizer": Tokenizer(keep_case=True)}, {"ngrams": 1}])
def test_merging_other_settings_is_refused_by_name(model, setting):
    other = TextClassifier(model.model, **setting).fit(["a", "b"], ["ham", "spam"])
    with pytest.raises(ValueError, match=f"differ in {next(iter(setting))}"):
        model.merge(other)


def test_merging_leaves_the_other_model_alone(model):
    before = model.predict_proba(["a win"])
    TextClassifier(model.model).merge(model).partial_fit(["win win"], ["ham"])
    copy.copy(model).partial_fit(["a"], ["new"])
    copy.deepcopy(model).partial_fit(["win win"], ["ham"])
    assert_allclose(model.predict_proba(["a win"]), before)
    assert model.merge(model).class_count_.tolist() == [4, 2]


def test_settings_cannot_change_under_the_counts(model):
    with pytest.raises(ValueError, match="settings have changed"):
        model.set_params(ngrams=1).partial_fit(["a"], ["ham"])


def test_max_terms_caps_an_endless_vocabulary(kind, monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(learning, "_BATCH_ENTRIES", 1000)
    texts = (f"{['cold', 'hot'][n % 2]} day u{n} v{n}" for n in range(2000))
    model = TextClassifier(kind, max_terms=100).fit(texts, (n % 2 for n in range(2000)))
    model.save(tmp_path / "m.nb")
    model = textnb.load(tmp_path / "m.nb")
    assert model.n_terms_ <= 100
    assert model.predict(["cold day", "hot day"]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="dropped terms"):
        model.forget(["hot day"], [1])


def test_prune_makes_a_smaller_copy(kind, topics, tmp_path):
    model = TextClassifier(kind).fit(*topics)
    terms = model.n_terms_
    model.prune(max_bytes=42_000).save(tmp_path / "m.nb")
    assert 32_000 < (tmp_path / "m.nb").stat().st_size <= 42_000
    assert model.prune(max_terms=50).n_terms_ == 50
    assert model.prune().n_terms_ < terms == model.n_terms_
    assert textnb.load(tmp_path / "m.nb").score(*topics) > 0.9


@pytest.mark.parametrize("weight", [1, 255, 70_000, 2**33, 0.5, 0.1])
def test_counts_outgrow_the_types_that_a_file_holds_them_in(weight, tmp_path):
    TextClassifier("multinomial", ngrams=1).fit(["a b"] * 255 + ["c"], [0] * 255 + [1]).save(
        tmp_path / "m.nb"
    )
    model = textnb.load(tmp_path / "m.nb")
    model.partial_fit(["a"] * 300, range(300), sample_weight=[weight] * 300)
    assert model.feature_count_.toarray()[:, 0].tolist() == [255 + weight] + [weight] * 299


@pytest.mark.parametrize("max_terms", [None, 300])
def test_a_fit_in_many_batches_is_the_same_on_any_number_of_threads(
    max_terms, corpora_dir, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(learning, "_BATCH_ENTRIES", 500)
    texts, labels = textnb.read(corpora_dir / "topics.csv").texts_and_labels()
    files = []
    for threads in "1", "4":
        monkeypatch.setenv("TEXTNB_THREADS", threads)
        TextClassifier(max_terms=max_terms).fit(texts, labels).save(file := io.BytesIO())
        files.append(file.getvalue())
    assert files[0] == files[1]


def test_a_fault_in_a_batch_that_is_counted_meanwhile_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(learning, "_BATCH_ENTRIES", 1)
    monkeypatch.setenv("TEXTNB_THREADS", "4")
    with pytest.raises(ValueError, match="tag_cutoffs needs lists of tags"):
        TextClassifier(tag_cutoffs={"a": 0.5}).fit(["one two three"] * 8, ["a", "b"] * 4)
    # That fault is in the last batch too, which the caller counts itself. This one is not.
    with pytest.raises(ValueError, match="cannot also take"):
        TextClassifier().fit(["one two three"] * 8, ["a", "b", ["a"], "b"] + ["a", "b"] * 2)


def test_no_thread_goes_on_counting_after_a_fit_has_raised(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(learning, "_BATCH_ENTRIES", 1)
    monkeypatch.setenv("TEXTNB_THREADS", "2")
    monkeypatch.setattr(chunks, "_DRAW", 1)
    counting = []

    def slowly(model, *_):
        counting.append(threading.current_thread())
        time.sleep(0.2)
        return model

    monkeypatch.setattr(learning, "_after_batch", slowly)
    with pytest.raises(ValueError, match="not a string"):
        TextClassifier().fit(["one two three"] * 4 + [None], ["a", "b"] * 2 + ["a"])
    assert counting
    assert not any(thread.is_alive() for thread in counting)


@pytest.mark.parametrize(
    "when",
    ["atexit.register(work)", "Thread(target=lambda: main_thread().join() or work()).start()"],
)
def test_a_model_learns_and_labels_after_the_main_thread_has_ended(when, monkeypatch):
    monkeypatch.setenv("TEXTNB_THREADS", "2")
    program = f"""
import atexit, io, textnb
from threading import Thread, main_thread
def work():
    texts = ["red apple", "fast car"] * 5000
    textnb.TextClassifier("multinomial").fit(texts, texts).save(file := io.BytesIO())
    print(*textnb.load(io.BytesIO(file.getvalue())).predict(texts)[-2:])
{when}
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("red apple fast car\n", "")


@pytest.mark.parametrize("step", ["vocabulary.grown", "spans.Spans.divided"])
def test_an_interruption_while_words_are_numbered_leaves_the_model_whole(step, model, monkeypatch):
    twin = copy.deepcopy(model)
    with monkeypatch.context() as patch:
        patch.setattr(f"textnb.text.{step}", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(["discount voucher"], ["spam"])
    for one in model, twin:
        one.partial_fit(["later voucher"], ["spam"])
    assert list(model.get_feature_names_out()) == list(twin.get_feature_names_out())
