"""Reading tables, inferring their types, and classifying their rows."""

import csv
import io
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score

from textnb import CategoricalNB, GaussianNB, PoissonNB, TableClassifier, TextClassifier, load
from textnb.io import modelfile

both_models = pytest.mark.parametrize("kind", ["auto", "plain"])


def test_every_form_of_a_table_gives_the_same_model(customers):
    table, labels = customers(120)
    table = table.assign(paid=labels != "churn", user_id=np.arange(120) // 10 * 1.0)
    strings = list(csv.DictReader(io.StringIO(table.to_csv(index=False, na_rep="NA"))))
    forms = [
        table.to_dict("records"),
        table.to_dict("list"),
        table.convert_dtypes().astype({"plan": "category"}),
        pa.Table.from_pandas(table),
        strings,
        {name: [f" {row[name].upper()}" for row in strings] for name in table},
    ]
    model = TableClassifier().fit(table, labels)
    expected = model.predict_proba(table)
    for form in forms:
        other = TableClassifier().fit(form, labels)
        assert other.column_types_ == model.column_types_
        assert_allclose(other.predict_proba(form), expected, atol=1e-3)
        assert_allclose(model.predict_proba(form), expected, rtol=1e-5)


def test_columns_are_matched_by_name(customers):
    table, labels = customers(60)
    model = TableClassifier().fit(table, labels)
    shuffled = table[table.columns[::-1]].rename(columns=str.title).assign(extra=1)
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(table))
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("size", [f"{row / 7:.2f}" for row in range(38)] + ["?", ""], "number"),
        ("year", [2007, 2008] * 20, "number"),
        ("children", [0, 1, 0, 2, 1, 0, 3, 0] * 5, "count"),
        ("gain", [0, 0, 0, 5000] * 10, "number"),
        ("rooms", ["1", "2", "3", "4+"] * 10, "category"),
        ("range", ["1_2", "3_4"] * 20, "category"),
        ("paid", [True, False] * 20, "category"),
        ("school", ["top university", "other"] * 20, "category"),
        ("store_id", [17, 4] * 20, "category"),
        ("note", ["refund please", "thank you"] * 20, "text"),
        ("remark", [f"parcel {row} came two days late" for row in range(40)], "text"),
        ("评价", [f"送餐太慢了{row}分钟才到" for row in range(40)], "text"),
        ("n", list(range(40, 0, -1)), "ignore"),
        ("PassengerId", [row**2 for row in range(40)], "ignore"),
        ("order", [f"A-{row:04}" for row in range(40)], "ignore"),
        ("key", [f"{row * 2654435761 % 2**32:08x}" for row in range(40)], "ignore"),
        ("cabin", [f"{'ABC'[row % 3]}{row} D{row}" for row in range(40)], "category"),
        ("blank", ["", "NA"] * 20, "ignore"),
    ],
)
def test_types_are_inferred(name, cells, expected):
    model = TableClassifier().fit({name: cells, "other": list("xy") * 20}, list("aabb") * 10)
    assert model.column_types_ == {name: expected, "other": "category"}


def test_types_can_be_overridden(customers):
    table, labels = customers(60)
    types = {"calls": "category", "Plan": "text", "note": "ignore"}
    model = TableClassifier(types=types).fit(table, labels)
    assert [model.column_types_[name.lower()] for name in types] == list(types.values())
    assert len(model.predict(table.drop(columns="note"))) == 60


def test_the_plain_model_is_the_textbook_product_with_one_prior(customers):
    table, labels = customers(100)
    parts = [
        (CategoricalNB(), table[["plan", "billed", "tier"]]),
        (GaussianNB(), table[["age"]]),
        (PoissonNB(), table[["calls"]]),
        (TextClassifier("multinomial"), table["note"]),
    ]
    model = TableClassifier("plain").fit(table, labels)
    product = np.prod([part.fit(X, labels).predict_proba(X) for part, X in parts], axis=0)
    product /= model.class_prior_**3
    assert_allclose(model.predict_proba(table), product / product.sum(axis=1, keepdims=True), 1e-5)
    assert model.held_out_accuracy_ is None


@both_models
def test_a_constant_column_leaves_the_prior(kind):
    model = TableClassifier(kind).fit({"x": [1, 1, 1]}, list("aab"))
    assert_allclose(model.predict_proba({"x": [1]}), [[2 / 3, 1 / 3]])


@both_models
def test_one_columns_units_do_not_affect_another(kind):
    table = {"small": [0.001, 0.002, 0.011, 0.012], "large": [1e9, 3e9, 1e9, 3e9]}
    verdict = (
        TableClassifier(kind).fit(table, list("aabb")).classify({"small": 0.012, "large": 2e9})
    )
    assert verdict == ("b", pytest.approx(1, abs=0.05), False)


@both_models
def test_an_unseen_category_gives_no_evidence_and_says_so(kind):
    model = TableClassifier(kind).fit({"colour": ["red", "green"]}, list("ab"))
    assert model.classify({"colour": "green"}).label == "b"
    assert list(model.explain({"colour": "blue"})) == [
        ("colour = blue (never seen: no evidence)", 0)
    ]
    assert list(model.explain({"colour": "?"})) == [("colour (missing: no evidence)", 0)]


@both_models
def test_a_missing_number_is_skipped(kind):
    model = TableClassifier(kind).fit({"x": [1, np.nan, 3]}, list("aab"))
    assert list(model.predict({"x": [1, 3]})) == ["a", "b"]
    assert model.classify({"x": np.nan}) == ("a", pytest.approx(2 / 3), True)


@both_models
def test_a_tiny_table_of_three_types(kind):
    rows = [
        {"plan": "pro", "age": "41", "note": "refund please"},
        {"plan": "free", "age": "23", "note": "works well"},
    ]
    model = TableClassifier(kind).fit(rows, ["churn", "stay"])
    assert model.column_types_ == {"plan": "category", "age": "number", "note": "text"}
    assert all(value > 0 for _, value in model.explain(rows[0], "churn"))


@both_models
def test_typed_columns_with_no_cells_give_no_evidence(kind):
    types = {"x": "number", "y": "category", "z": "text"}
    model = TableClassifier(kind, types=types).fit(
        dict.fromkeys(types, [""] * 40), list("aaab") * 10
    )
    rows = [{"x": 1, "y": "k", "z": "k"}, dict.fromkeys(types)]
    assert_allclose(model.predict_proba(rows), [[0.75, 0.25]] * 2)
    assert model.top_terms("a") == []


def test_hiring_example_without_smoothing(corpora_dir):
    table = pd.read_csv(corpora_dir / "hiring.csv")
    labels = table.pop("decision")
    model = TableClassifier("plain", alpha=0).fit(table, labels)
    row = {"university": "top", "degree": "master", "language": "C++"}
    assert_allclose(np.exp(model.predict_joint_log_proba([row])), [[0.0222, 0.0375]], atol=5e-5)
    assert model.explain(row | {"degree": "doctor"}).terms[0] == ("degree = doctor", np.inf)


def test_copies_of_a_column_share_one_weight(customers):
    table, labels = customers(3000)
    model = TableClassifier().fit(table, labels)
    weights = model.column_weights_
    assert weights["plan"] + weights["billed"] + weights["tier"] == pytest.approx(1, abs=0.25)
    assert model.held_out_accuracy_ == pytest.approx(model.score(*customers(3000, 1)), abs=0.03)


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("rows", [60, 600])
def test_random_labels_are_not_learned(rows, copies):
    random = np.random.default_rng(rows)

    def noise():
        table = {f"c{size}": random.integers(0, size, rows).astype(str) for size in (2, 9, 50, 400)}
        table = {name: np.char.add("v", cells) for name, cells in table.items()}
        return pd.DataFrame(table).assign(x=random.normal(size=rows))

    models = [
        TableClassifier().fit(pd.concat([noise()] * copies), np.tile(labels, copies))
        for labels in random.integers(0, 2, (8, rows))
    ]
    assert np.mean([model.held_out_accuracy_ for model in models]) < 0.5 + 1.2 / rows**0.5
    sureness = [model.predict_proba(noise()).max(axis=1) for model in models]
    assert np.mean(sureness) < 0.5 + 1.3 / rows**0.5


def test_the_unit_of_sample_weights_does_not_matter(customers):
    table, labels = customers(300, text=False)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    small, large = (TableClassifier().fit(table, labels, weights * unit) for unit in (2**-9, 2**20))
    assert_allclose(small.predict_proba(table), large.predict_proba(table), rtol=1e-4)


def test_a_wide_table_shares_weights_between_columns():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    table = random.normal(0.4 * labels[:, None], size=(400, 150))
    model = TableClassifier().fit(table[:200], labels[:200])
    assert len(set(model.column_weights_.values())) == 1
    assert model.score(table[200:], labels[200:]) > 0.95


def test_priors_and_threshold_apply_to_a_fitted_model(customers):
    table, labels = customers(90)
    model = TableClassifier().fit(table, labels)
    model.set_params(priors={"churn": 0, "stay": 1, "upsell": 1}, threshold=0.9)
    verdicts = model.classify_many(table)
    assert {verdict.label for verdict in verdicts} == {"stay", "upsell"}
    assert all(verdict.unsure == (verdict.probability < 0.9) for verdict in verdicts)


@both_models
def test_top_terms_name_values_ranges_and_words(customers, kind):
    terms = TableClassifier(kind).fit(*customers(900)).top_terms("churn", 15)
    assert terms == sorted(terms, key=lambda term: -term.contribution)
    for start in ("plan = free", "calls = 0", "age from", "note has refund"):
        assert any(term.startswith(start) for term, _ in terms)


@pytest.mark.parametrize(
    ("cell", "message"),
    [(np.inf, "infinite"), ("-inf", "infinite"), ("forty", "'forty' is not"), ([4], "a list")],
)
def test_a_bad_cell_is_named_by_column_and_row(customers, cell, message):
    table, labels = customers(60)
    model, rows = TableClassifier().fit(table, labels), table.to_dict("records")
    rows[7]["age"] = cell
    for call in (lambda: model.predict(rows), lambda: TableClassifier().fit(rows, labels)):
        with pytest.raises(ValueError, match=f"column 'age', row 7: .*{message}"):
            call()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([{"y": 1}], "column 'x', row 0: the column is missing"),
        ({"x": 1}, "use classify"),
        ({"x": [1], "y": [1, 2]}, "column 'y' has 2 cells"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns are named 'x'"),
        ([[1]], "no column names"),
        ("data.csv", "expected a table"),
    ],
)
def test_what_is_not_the_table_is_refused(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TableClassifier().fit({"x": [1, 2]}, list("ab")).predict(table)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "gaussian"}, "auto or plain"),
        ({"alpha": 1}, "drop alpha"),
        ({"types": {"x": "float"}}, "choose from: category"),
        ({"types": {"z": "number"}}, "the table lacks"),
        ({"types": {"x": "count"}}, "column 'x', row 1: Negative"),
        ({"priors": [1]}, "1 shares for 2 classes"),
        ({"threshold": 2}, "threshold"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        TableClassifier(**settings).fit({"x": [1, -2]}, list("ab"))


@pytest.mark.parametrize(
    ("name", "label", "least"),
    [("mushroom", "class", 0.995), ("house-votes-84", "class", 0.95), ("titanic", "Survived", 0.8)],
)
def test_accuracy_on_real_tables(data_dir, name, label, least):
    table = pd.read_csv(data_dir / name / f"{name}.csv")
    labels, folds = table.pop(label), StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(TableClassifier(), table, labels, cv=folds).mean() >= least


@pytest.mark.parametrize("weight", [1, 0.1])
def test_a_file_grows_with_the_rows_and_not_with_classes_times_values(weight, tmp_path):
    codes = np.arange(1200)
    table = {"shop": [f"s{code // 2}" for code in codes], "amount": codes * 1.5}
    model = TableClassifier().fit(table, codes // 4, np.full(1200, weight))
    model.save(path := tmp_path / "m.nb")
    assert path.stat().st_size < 150_000  # Its two tables have 540,000 cells.
    assert_allclose(load(path).predict_proba(table), model.predict_proba(table))
    stored, name = model.stored(), "learned/statistic/0/cells"
    stored.arrays[name] = stored.arrays[name] + 300 * 600
    modelfile.write(path, stored)
    with pytest.raises(modelfile.ModelFileError, match="damaged"):
        load(path)


@pytest.mark.parametrize("kind", ["auto", "plain"])
def test_memory_grows_with_the_rows_and_not_with_classes_times_values(kind):
    codes = np.arange(40_000)
    table = {"shop": [f"s{code // 2}" for code in codes]}
    tracemalloc.start()
    model = TableClassifier(kind, types={"shop": "category"}).fit(table, codes // 40)
    answers = model.predict({"shop": ["s0", "s19999"]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answers.tolist() == [0, 999]
    assert peak < 20_000 * 1000 * 8  # One dense table of its counts.
