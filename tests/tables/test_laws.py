"""Learning, forgetting, merging and saving table models."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import textnb
from textnb import TableClassifier
from textnb.io import modelfile

both_models = pytest.mark.parametrize("kind", ["auto", "plain"])
seeds = st.integers(0, 2**32)


def counts(model):
    """Return what is stored, less the blend, which follows the counts only approximately."""
    arrays = model.stored().arrays.items()
    return {k: v for k, v in arrays if not {"history", "blend"} & set(k.split("/"))}


def assert_same_counts(ours, theirs):
    assert_array_equal(ours.classes_, theirs.classes_)
    assert ours.column_types_ == theirs.column_types_
    assert counts(ours).keys() == counts(theirs).keys()
    for name, array in counts(ours).items():
        assert_allclose(array, counts(theirs)[name], rtol=1e-9, atol=1e-9, err_msg=name)


def log_loss(model, table, labels):
    return -model.predict_log_proba(table)[model.classes_ == labels[:, None]].mean()


@both_models
@settings(max_examples=12)
@given(seed=seeds, cuts=st.lists(st.integers(0, 60), max_size=3), by_class=st.booleans())
def test_any_batching_or_merging_gives_the_counts_of_one_fit(customers, kind, seed, cuts, by_class):
    table, labels = customers(60, seed)
    grown, merged = TableClassifier(kind), TableClassifier(kind)
    for part in np.split(np.argsort(labels)[::-1] if by_class else np.arange(60), sorted(cuts)):
        grown.partial_fit(table.iloc[part], labels[part])
        merged.merge(TableClassifier(kind).partial_fit(table.iloc[part], labels[part]))
    whole = TableClassifier(kind).fit(table, labels)
    assert_same_counts(grown, whole)
    assert_same_counts(merged, whole)


@both_models
@settings(max_examples=12)
@given(seed=seeds)
def test_forgetting_restores_values_and_classes(customers, kind, seed):
    table, labels = customers(60, seed)
    more, more_labels = customers(9, seed + 1)
    more, more_labels[:2] = more.assign(plan="secret"), "new"
    model = TableClassifier(kind).fit(table, labels).partial_fit(more, more_labels)
    assert list(model.classes_) == ["churn", "new", "stay", "upsell"]
    model.forget(more, more_labels)
    assert_same_counts(model, TableClassifier(kind).fit(table, labels))
    assert "secret" not in str(model.stored().header)


def test_a_small_table_gets_the_same_blend_however_it_was_learned(customers):
    table, labels = customers(300, text=False)
    extra = customers(100, seed=1, text=False)
    model = TableClassifier().fit(*extra)
    for label in ("stay", "upsell", "churn"):
        model.merge(TableClassifier().partial_fit(table[labels == label], labels[labels == label]))
    whole = TableClassifier().fit(table, labels)
    assert_allclose(
        model.forget(*extra).predict_proba(table), whole.predict_proba(table), atol=1e-4
    )


def test_rounding_of_numbers_does_not_depend_on_batches():
    x, labels = np.random.default_rng(0).normal(size=6000), np.arange(6000) % 2
    model = TableClassifier()
    for part in np.array_split(np.argsort(x), 5):
        model.partial_fit({"x": x[part]}, labels[part])
    assert_same_counts(model, TableClassifier().fit({"x": x}, labels))
    assert all(array.size <= 2 * 2048 for array in counts(model).values())


@pytest.mark.parametrize("way", ["grown", "merged", "class by class"])
def test_the_blend_follows_the_counts(customers, way, tmp_path):
    table, labels = customers(15_000, text=False)
    parts = np.split(np.arange(15_000), [20, *range(1500, 15_000, 1500)])
    if way == "class by class":
        parts = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    model = TableClassifier()
    for part in parts:
        if way == "merged":
            model.merge(TableClassifier().fit(table.iloc[part], labels[part]))
        else:
            model.partial_fit(table.iloc[part], labels[part]).save(tmp_path / "model.nb")
            model = textnb.load(tmp_path / "model.nb")
    fresh = customers(5000, seed=1, text=False)
    whole, plain = (TableClassifier(kind).fit(table, labels) for kind in ("auto", "plain"))
    assert log_loss(model, *fresh) < log_loss(whole, *fresh) + 0.003
    assert log_loss(model, *fresh) < log_loss(plain, *fresh) - 0.03


def test_text_learned_class_by_class_does_not_mislead_the_blend(customers, tmp_path):
    table, labels = customers(3000)
    model = TableClassifier()
    for label in np.unique(labels):
        model.partial_fit(table[labels == label], labels[labels == label])
        model.save(tmp_path / "model.nb")
        model = textnb.load(tmp_path / "model.nb")
    fresh, whole = customers(3000, seed=1), TableClassifier().fit(table, labels)
    assert log_loss(model, *fresh) < log_loss(whole, *fresh) + 0.05


@both_models
def test_a_row_scores_the_same_alone_in_threads_and_from_a_file(customers, kind, tmp_path):
    table, labels = customers(200)
    model = TableClassifier(kind).fit(table, labels)
    model.save(tmp_path / "model.nb")
    with ThreadPoolExecutor(4) as pool:
        rows = ([row] for row in table[:20].to_dict("records"))
        alone = np.vstack(list(pool.map(model.predict_proba, rows)))
    assert_allclose(alone, model.predict_proba(table)[:20], rtol=1e-5)
    for copy in (textnb.load(tmp_path / "model.nb"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.predict_proba(table), model.predict_proba(table), rtol=1e-5)
        assert copy.column_weights_ == model.column_weights_
        assert copy.held_out_accuracy_ == model.held_out_accuracy_


@both_models
def test_contributions_add_up_to_the_score(customers, kind):
    table, labels = customers(200)
    model = TableClassifier(kind, priors="balanced").fit(table, labels)
    for row in table[:20].to_dict("records"):
        scores = model.predict_joint_log_proba([row])[0]
        why = model.explain(row, "upsell", "churn")
        assert why.score == pytest.approx(scores[2] - scores[0])
        assert why.baseline + sum(value for _, value in why) == pytest.approx(why.score)
        assert model.explain(row).label == model.classify(row).label


@both_models
def test_a_row_with_no_usable_cell_gets_the_prior(customers, kind):
    table, labels = customers(200)
    model = TableClassifier(kind).fit(table, labels, 1 + (labels == "stay"))
    blank = dict.fromkeys(table, "")
    for row in (blank, dict.fromkeys(table), blank | {"plan": "gold", "age": "?", "note": "xyz"}):
        assert_allclose(model.predict_proba([row]), [model.class_count_ / model.class_count_.sum()])
        assert model.classify(row).unsure


@both_models
def test_calls_that_raise_change_nothing(customers, kind):
    table, labels = customers(60)
    model = TableClassifier(kind).fit(table, labels)
    before, first = model.predict_proba(table), table[:1]

    def shard(rows=table, **settings):
        return TableClassifier(kind, **settings).fit(rows, labels)

    refusals = {
        "never learned": lambda: model.forget(first.assign(tier="gold"), labels[:1]),
        "were never learned": lambda: model.forget(first.assign(age=33.333), labels[:1]),
        "forget": lambda: model.forget(first.assign(note="unheard of"), labels[:1]),
        "column 'calls'": lambda: model.partial_fit(first.assign(calls="many"), labels[:1]),
        "type of column 'calls'": lambda: model.merge(shard(types={"calls": "category"})),
        "only one has 'age'": lambda: model.merge(shard(table.drop(columns="age"))),
        "differ in priors": lambda: model.merge(shard(priors="balanced")),
        "zero or more": lambda: model.partial_fit(first, labels[:1], sample_weight=[-0.5]),
        "one class": lambda: model.fit(first, labels[:1]),
        "no rows": lambda: model.fit([], []),
        "no column is left": lambda: model.fit({"x": ["", ""]}, ["a", "b"]),
    }
    for message, call in refusals.items():
        with pytest.raises(ValueError, match=message):
            call()
        assert_array_equal(model.predict_proba(table), before)
    assert_same_counts(model, shard())


def test_merging_leaves_the_other_model_alone(customers):
    table, labels = customers(60)
    other = TableClassifier().fit(table, labels)
    TableClassifier().merge(other).merge(other).forget(table[:9], labels[:9])
    assert_same_counts(other, TableClassifier().fit(table, labels))


def test_shards_merge_when_one_was_given_the_others_types(customers):
    table, labels = customers(60)
    first = TableClassifier().fit(table, labels)
    second = TableClassifier(types=first.column_types_).fit(table, labels)
    assert first.merge(second).class_count_.sum() == 120


def test_a_shard_too_small_to_recognise_an_id_still_merges():
    table = [{"code": f"K{row}", "colour": "rg"[row % 2]} for row in range(43)]
    labels = [row["colour"] for row in table]
    small = TableClassifier().fit(table[40:], labels[40:])
    merged = small.merge(TableClassifier().fit(table[:40], labels[:40]))
    assert_same_counts(merged, TableClassifier().fit(table, labels))


@both_models
@pytest.mark.parametrize("name", ["plan", "age", "note"])
def test_a_column_that_starts_empty_is_typed_when_its_cells_come(customers, kind, name):
    table, labels = customers(80)
    table.loc[:39, name] = None
    model = TableClassifier(kind).fit(table[:40], labels[:40])
    assert model.column_types_[name] == "ignore"
    model.partial_fit(table[40:], labels[40:])
    whole = TableClassifier(kind).fit(table, labels)
    assert_same_counts(model, whole)
    assert model.score(table, labels) > 0.6


def test_a_pruned_model_has_no_rows_and_predicts_alike(customers, tmp_path):
    table, labels = customers(200, text=False)
    model = TableClassifier().fit(table, labels)
    model.prune().save(tmp_path / "model.nb")
    pruned = textnb.load(tmp_path / "model.nb")
    assert not any("sample" in name for name in pruned.stored().arrays)
    assert_allclose(pruned.predict_proba(table), model.predict_proba(table), atol=0.05)
    for call in (lambda: pruned.partial_fit(table, labels), lambda: model.merge(pruned)):
        with pytest.raises(ValueError, match="pruned"):
            call()


def test_every_stored_array_is_checked(customers, tmp_path):
    model = TableClassifier().fit(*customers(60))
    in_text_model = "learned/statistic/5/"
    for name, array in model.stored().arrays.items():
        damages = [array[:-1], np.full(array.shape, np.nan), array[None]]
        damages += [np.full_like(array, 200)] if array.dtype.kind == "u" else []
        for damaged in [] if name.startswith(in_text_model) else damages:
            stored = model.stored()
            stored.arrays[name] = damaged
            modelfile.write(tmp_path / "model.nb", stored)
            with pytest.raises(modelfile.ModelFileError, match="damaged"):
                textnb.load(tmp_path / "model.nb")
