"""Soft counts from a pool of unlabelled texts. The texts here are drawn from made-up topics."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import textnb
from textnb import TextClassifier
from textnb.io import modelfile
from textnb.text.unlabelled import pool as sampling
from textnb.text.unlabelled.fitting import soft_source

TOPICS = ("a", "b", "c")
_ZIPF = 1 / np.arange(5, 155)


def drawn(count, seed, topics=TOPICS):
    """Each text has five words of its topic and five that all topics share."""
    random = np.random.default_rng(seed)
    labels = [topics[number % len(topics)] for number in range(count)]
    ranks = random.choice(len(_ZIPF), (count, 10), p=_ZIPF / _ZIPF.sum())
    words = (
        zip([y] * 5 + ["x"] * 5, row, strict=True) for y, row in zip(labels, ranks, strict=True)
    )
    return [" ".join(f"{kind}{rank}" for kind, rank in text) for text in words], labels


FEW, MORE, TEST, POOL = drawn(12, 0), drawn(60, 1), drawn(300, 2), drawn(900, 3)[0]


def fitted(labelled=FEW, pool=POOL, **settings):
    return TextClassifier(**settings).fit(*labelled, unlabelled=pool)


@pytest.fixture
def model():
    return fitted()


def soft(model):
    return soft_source(model._model)


def assert_same_statistic(ours, theirs):
    ours, theirs = ours.stored(), theirs.stored()
    assert (ours.header, ours.arrays.keys()) == (theirs.header, theirs.arrays.keys())
    for name, array in ours.arrays.items():
        assert_array_equal(array, theirs.arrays[name], name)


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.nb")
    return textnb.load(tmp_path / "model.nb")


def test_a_pool_makes_up_for_few_labels(model):
    assert fitted(pool=None).score(*TEST) < 0.85
    assert model.score(*TEST) > 0.97
    assert model.unlabelled_documents_ == len(POOL)
    assert model.documents_ == len(FEW[0])


def test_the_blend_turns_down_a_pool_whose_clusters_are_not_the_classes():
    texts, _ = drawn(300, 4)
    labels = np.random.default_rng(0).choice(["p", "q", "r"], 300)
    useless, useful = fitted((texts, labels)), fitted(drawn(300, 4))
    assert useless._model.blend.coefficients[-1] < 0.1 * useful._model.blend.coefficients[-1]
    assert useless.held_out_accuracy_ < 0.42


def test_a_labelled_text_is_held_out_of_the_soft_counts_that_score_it():
    def held_out(labels):
        model = fitted((MORE[0], labels))._model
        (records,) = model.tuning.sample.batches
        encoded = model.tally.statistic.completed(records.encoded, records.keys)["unlabelled"]
        folds = [np.arange(records.size)]
        return next(soft_source(model).held_out(encoded, records.targets, folds, 1)).scores, records

    before, records = held_out(MORE[1])
    after, changed = held_out(["b", *MORE[1][1:]])
    (row,) = np.flatnonzero(records.targets.codes != changed.targets.codes)
    assert_array_equal(before[row], after[row])
    assert not np.array_equal(before, after)


def test_held_out_accuracy_stays_honest_once_the_pool_is_gone(tmp_path):
    # A pool of the labelled texts themselves lets the soft counts memorise their random labels.
    texts, labels = drawn(150, 5)[0], np.random.default_rng(0).choice(["p", "q"], 150)
    model = fitted((texts, labels), texts)
    assert model.held_out_accuracy_ < 0.62
    assert reloaded(model, tmp_path).retune(texts, labels).held_out_accuracy_ < 0.62


@pytest.mark.parametrize(
    "keywords",
    [(["a0", "b0", "c0"], TOPICS), (["a0", "a1", "b0", "b1", "c0", "c1"], sorted(TOPICS * 2))],
)
def test_keywords_alone_give_right_but_modest_answers(keywords, tmp_path):
    model = reloaded(fitted(keywords), tmp_path)
    assert model.score(*TEST) > 0.95
    assert model.predict_proba(TEST[0]).max(axis=1).mean() < 0.7
    assert model.held_out_accuracy_ is None
    assert not any(verdict.unsure for verdict in model.classify_many(TEST[0]))
    model.partial_fit(*MORE)
    assert model.predict_proba(TEST[0]).max(axis=1).mean() > 0.85
    assert model.held_out_accuracy_ > 0.9


def test_order_and_batches_change_nothing(model):
    texts, labels = FEW
    halves = (TextClassifier().partial_fit(texts[at::2], labels[at::2]) for at in (1, 0))
    other = next(halves).merge(next(halves)).fit_unlabelled(text for text in POOL[::-1] * 2)
    assert_same_statistic(model._model.tally, other._model.tally)
    assert_allclose(model.predict_proba(TEST[0]), other.predict_proba(TEST[0]), atol=1e-4)


def test_labelled_counts_learn_and_forget_exactly_and_leave_the_soft_counts(model):
    before, extra = copy.deepcopy(model), drawn(40, 6, ("a", "d"))
    assert_same_statistic(model._source, fitted(pool=None)._source)
    model.partial_fit(*extra).predict(TEST[0])
    assert_same_statistic(model.forget(*extra)._model.tally, before._model.tally)


def test_a_class_that_comes_later_is_neither_shut_out_nor_favoured():
    model = fitted(MORE).partial_fit(*drawn(20, 7, ("d",)))
    assert model.score(*drawn(100, 8, ("d",))) > 0.8
    assert model.score(*TEST) > 0.9


def test_a_class_takes_its_soft_counts_when_it_leaves(model):
    model.forget(FEW[0][2::3], FEW[1][2::3])
    assert soft(model).counts.shape[2] == 2
    assert model.score(*drawn(100, 8, ("a", "b"))) > 0.95


def test_merging_adds_the_soft_counts_in_either_order(model):
    other = fitted(drawn(12, 9, ("c", "d")), drawn(400, 10, ("c", "d"))[0])
    total = soft(model).totals.sum() + soft(other).totals.sum()
    forward, backward = copy.copy(model).merge(other), copy.copy(other).merge(model)
    assert_same_statistic(soft(forward), soft(backward))
    assert soft(forward).totals.sum() == pytest.approx(total, rel=1e-3)
    assert forward.score(*drawn(200, 11, (*TOPICS, "d"))) > 0.9


def test_a_model_without_a_pool_merges_with_one_that_has(model):
    plain = fitted(MORE, None)
    for merged in copy.copy(plain).merge(model), copy.copy(model).merge(plain):
        assert_same_statistic(soft(merged), soft(model))
        assert merged.score(*TEST) > 0.97


def test_a_text_scores_the_same_everywhere(model, tmp_path, monkeypatch):
    texts = TEST[0] * 20
    scores = model.predict_joint_log_proba(texts)
    alone = np.vstack([model.predict_joint_log_proba([text]) for text in texts[:20]])
    assert_allclose(alone, scores[:20], rtol=0, atol=1e-12)
    monkeypatch.setenv("TEXTNB_THREADS", "1")
    for twin in fitted(), reloaded(model, tmp_path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict_joint_log_proba(texts), scores)


@pytest.mark.parametrize("later", [False, True])
def test_an_explanation_adds_up_with_one_line_for_each_word(model, later):
    if later:
        model.partial_fit(*drawn(6, 7, ("d",)))
    for text in [*TEST[0][:10], "a1 a1 b2", "unheard"]:
        why = model.explain(text, against=model.classes_[-1])
        assert why.baseline + sum(value for _, value in why) == pytest.approx(why.score)
        assert len({term for term, _ in why}) == len(why.terms)
        assert len({span.start for span in why.highlights}) == len(why.highlights)
        assert sum(span[2] for span in why.highlights) == pytest.approx(why.score - why.baseline)


def test_highlights_of_unspaced_text_do_not_overlap():
    def unspaced(text):
        return "".join(chr(0x4E00 + 200 * "abcx".index(w[0]) + int(w[1:])) for w in text.split())

    model = fitted(([*map(unspaced, MORE[0])], MORE[1]), map(unspaced, POOL))
    for text in TEST[0][:10]:
        edges = [edge for span in model.explain(unspaced(text)).highlights for edge in span[:2]]
        assert edges == sorted(edges)


def test_top_terms_include_those_of_the_pool():
    terms = [term for term, _ in fitted((["a0", "b0", "c0"], TOPICS)).top_terms("b", 8)]
    assert len(set(terms)) == 8
    assert all("b" in term for term in terms)


def test_without_evidence_the_answer_is_the_prior(model):
    assert_allclose(model.predict_proba(["", "unheard"]), [model.class_prior_] * 2)
    assert model.classify("unheard").unsure
    assert_allclose(model.predict_proba([*TEST[0], " ".join(POOL)]).sum(axis=1), 1)


def failing():
    yield from POOL
    raise ValueError("the disk is gone")


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (list, "no unlabelled texts"),
        (lambda: "one text", "put it in a list"),
        (lambda: ["a0 a1", None], "index 1 is None"),
        (lambda: ["one", "two", "", "one"], "no word occurs in two"),
        (lambda: ["up we go", "down we come"], "share no word"),
        (failing, "the disk is gone"),
    ],
)
def test_a_bad_pool_is_refused_and_changes_nothing(model, pool, message):
    before = copy.deepcopy(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*MORE, unlabelled=pool())
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit_unlabelled(pool())
    assert_same_statistic(model, before)


def test_models_that_cannot_take_a_pool_say_why(model, tmp_path):
    with pytest.raises(ValueError, match="textbook model"):
        fitted(model="multinomial")
    with pytest.raises(ValueError, match="lists of tags"):
        fitted((FEW[0], [[label] for label in FEW[1]]))
    with pytest.raises(ValueError, match="no longer has"):
        reloaded(model, tmp_path).fit_unlabelled(POOL)


def test_a_keyword_that_the_pool_lacks_is_pointed_out():
    with pytest.warns(UserWarning, match="'c' share no word"):
        fitted((["a0", "b0", "unheard"], TOPICS))


def test_the_sample_of_a_large_pool_is_bounded_and_the_same_in_any_order(monkeypatch):
    texts = [f"text {number}" for number in range(20_000)]
    assert sampling.sampled(iter(texts), 100) == sampling.sampled(texts[::-1], 20_000)[:100]
    monkeypatch.setattr(sampling, "_MOST_CHARACTERS", 1000)
    kept = sampling.sampled(texts, 20_000)
    assert kept == sampling.sampled(texts[::-1], 20_000)
    assert 990 <= sum(map(len, kept)) <= 1000


def test_no_file_or_pickle_holds_what_only_one_unlabelled_text_has(tmp_path):
    secret = f"{POOL[0]} {POOL[1]} zanzibar"
    model = fitted(pool=[*POOL, secret, secret, f"{secret} a0"])
    model.save(tmp_path / "model.nb")
    for data in (tmp_path / "model.nb").read_bytes(), pickle.dumps(model):
        assert b"zanzi" not in data
        assert POOL[5].encode() not in data


def test_the_soft_counts_hold_nothing_of_a_labelled_text():
    model = fitted(([*FEW[0], "a0 zanzibar"], [*FEW[1], "a"]))
    assert b"zanzi" not in pickle.dumps(model.forget(["a0 zanzibar"], ["a"]))


def test_pruning_and_max_terms_bound_the_soft_counts(model, tmp_path):
    assert_same_statistic(soft(model.prune()), soft(model))
    assert soft(model.prune(100)).size == soft(fitted(max_terms=100)).size == 100
    room = model.stored().file_size() - 10_000
    smaller = reloaded(model.prune(max_bytes=room), tmp_path)
    assert (tmp_path / "model.nb").stat().st_size <= room
    assert smaller.score(*TEST) > 0.95


def stored_part(stored):
    return stored.part("learned").part("statistic").part("unlabelled")


def test_the_file_decides_the_weights(model):
    stored = model.stored()
    stored_part(stored).header["weighting"]["smoothing"] = 5.0
    changed = TextClassifier.from_stored(stored)
    assert not np.allclose(changed.predict_proba(TEST[0]), model.predict_proba(TEST[0]))
    with pytest.raises(ValueError, match="weigh unlabelled text differently"):
        model.merge(changed)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("counts", lambda counts: -counts),
        ("counts", lambda counts: counts * np.nan),
        ("counts", lambda counts: counts + 1),
        ("counts", lambda counts: counts[:1]),
        ("counts", lambda counts: counts[:, :, 1:]),
        ("frequencies", lambda frequencies: frequencies[1:]),
        ("frequencies", lambda frequencies: frequencies.astype(np.uint32) * 1000),
    ],
)
def test_damaged_soft_counts_are_refused(model, name, damage, tmp_path):
    stored, path = model.stored(), f"learned/statistic/unlabelled/{name}"
    stored.arrays[path] = damage(stored.arrays[path])
    modelfile.write(tmp_path / "model.nb", stored)
    with pytest.raises(modelfile.ModelFileError):
        textnb.load(tmp_path / "model.nb")


def test_on_real_news_forty_labels_gain_twenty_points(data_dir):
    texts, labels = textnb.read(data_dir / "ag_news" / "train.jsonl.gz").texts_and_labels()
    few, test = (texts[:40], labels[:40]), (texts[-1500:], labels[-1500:])
    assert fitted(few, texts[40:-1500]).score(*test) > fitted(few, None).score(*test) + 0.2


class Initials:
    """A stand-in encoder: how many of a text's words start with each letter."""

    def encode(self, texts):
        return np.array([[text.count(letter) + 0.1 for letter in "abcx"] for text in texts])


@pytest.mark.parametrize("labelled", [FEW, (["a0", "b0", "c0"], TOPICS)])
def test_a_pool_and_an_encoder_work_together(labelled, tmp_path):
    model = fitted(labelled, encoder=Initials())
    model.save(tmp_path / "model.nb")
    loaded = textnb.load(tmp_path / "model.nb", encoder=Initials())
    assert_allclose(loaded.predict_proba(TEST[0]), model.predict_proba(TEST[0]), atol=1e-6)
    assert loaded.partial_fit(*MORE).prune(200).score(*TEST) > 0.97


def test_blank_lines_in_a_pool_are_not_texts():
    pool = drawn(200, 5)[0]
    clean, untidy = (
        TextClassifier().fit(*drawn(12, 6), unlabelled=texts)
        for texts in (pool, ["", *pool, " \n"])
    )
    assert untidy.unlabelled_documents_ == clean.unlabelled_documents_
    assert_array_equal(untidy.predict_proba(pool), clean.predict_proba(pool))
