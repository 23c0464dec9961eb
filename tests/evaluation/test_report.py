import io
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure
from scipy import sparse

from textnb import MultinomialNB, TableClassifier, TextClassifier, cross_validate, evaluate
from textnb.evaluation import plots
from textnb.evaluation.report import report_html, write_report

PLOTS = [plots.plot_classes, plots.plot_confusion, plots.plot_reliability, plots.plot_unsure]
MARKUP = '<img src="x">&amp;'


class Page(HTMLParser):
    """The page's text by innermost element, and its tags and attributes."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], {}
        self.feed(html)
        self.text = "".join(map("".join, self.texts.values()))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1] if self.tags else "", []).append(data)


def page_of(model, X, y):
    return Page(report_html(evaluate(model, X, y), model))


@pytest.fixture(scope="module")
def evaluated(make_texts):
    model = TextClassifier().fit(*make_texts(200))
    return evaluate(model, *make_texts(200, seed=1)), model


def test_the_page_is_whole_and_self_contained(evaluated, tmp_path):
    result, model = evaluated
    write_report(tmp_path / "report.html", result, model)
    html = (tmp_path / "report.html").read_text("utf-8")
    page = Page(html)
    assert html == report_html(result, model)
    assert f"{result.accuracy:.1%}" in page.texts["b"]
    assert model.top_terms("c1")[0].term in page.texts["span"]
    assert (page.tags.count("svg"), page.tags.count("article")) == (3, 20)
    assert "mark" in page.tags
    assert not {"script", "link", "img"} & set(page.tags)
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    ids = [f"#{value}" for name, value in page.attributes if name == "id"]
    assert set(links) <= set(ids)
    assert len(ids) == len(set(ids))


def test_users_text_stays_text(tmp_path):
    labels = [MARKUP, r"$5 to \bad{ $9", "体育", "nul\x00\ud800"]
    texts = [f"{word} {MARKUP} \udfff" for word in ("one", "two", "three", "four")]
    model = TextClassifier().fit(texts, labels)
    result = evaluate(model, texts, [*labels[1:], f"new {MARKUP}"])
    for explainer in (model, None):
        write_report(tmp_path / "report.html", result, explainer, title=MARKUP)
        page = Page((tmp_path / "report.html").read_text("utf-8"))
        assert "img" not in page.tags
        assert page.texts["h1"] == [MARKUP]
        assert set(labels[:3]) <= set(page.texts["text"])


@pytest.mark.filterwarnings("error")
def test_chinese_needs_no_font_in_matplotlib(monkeypatch):
    monkeypatch.setattr("textnb.evaluation.drawing._CJK_FONTS", ())
    model = TextClassifier().fit(["比赛", "股票"], ["体育", "财经"])
    figure = plots.plot_confusion(evaluate(model, ["比赛", "股票"], ["体育", "财经"]))
    assert {"体育", "财经"} <= set(ElementTree.fromstring(plots.to_svg(figure)).itertext())


def test_a_long_text_is_cut_to_its_evidence():
    model = TextClassifier().fit(["prize", "agenda"], ["spam", "ham"])
    page = page_of(model, ["filler " * 5000 + "prize" + " filler" * 5000], ["ham"])
    assert page.texts["mark"][0] == "prize"
    assert page.text.count("filler") < 100


def test_a_table_shows_its_cells():
    model = TableClassifier(model="plain").fit({MARKUP: ["red", "green"] * 3}, ["a", "b"] * 3)
    page = page_of(model, [{MARKUP: "red"}], ["b"])
    assert f"{MARKUP} = red" in page.texts["bdi"]
    assert "img" not in page.tags


@pytest.mark.parametrize("form", [list, sparse.csr_array])
def test_an_array_model_shows_its_row(form):
    model = MultinomialNB().fit([[3, 0], [0, 3]], [0, 1])
    assert "1 = 7" in page_of(model, form([[0, 7]]), [0]).texts["span"]


def test_tags_have_no_confusion_matrix(make_tagged):
    model = TextClassifier().fit(*make_tagged(200))
    texts, tags = make_tagged(50, seed=1)
    page = page_of(model, texts, [["new"], *tags[1:]])
    assert "micro F1" in page.texts["dt"]
    assert "Confusion matrix" not in page.texts["h2"]
    assert "mark" in page.tags


def test_a_model_does_not_explain_the_mistakes_of_folds(evaluated, make_texts):
    model = evaluated[1]
    page = Page(report_html(cross_validate(model, *make_texts(60), folds=2), model))
    assert "article" in page.tags
    assert "mark" not in page.tags


def test_many_classes(make_texts):
    model = TextClassifier(model="multinomial").fit(*make_texts(600, 300))
    page = page_of(model, *make_texts(600, 300, seed=1))
    assert "40 of 300 classes with the most mistakes" in page.text
    assert set(model.classes_) <= set(page.texts["bdi"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["prize", ""])
def test_one_document(text):
    model = TextClassifier().fit(["prize", "agenda"], ["spam", "ham"])
    assert page_of(model, [text], ["spam"]).tags.count("svg") == 3


def test_without_matplotlib_the_old_file_survives(evaluated, tmp_path, monkeypatch):
    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        write_report(path, *evaluated)
    assert path.read_text() == "old"


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_leave_matplotlib_as_it_was(evaluated, plot):
    before = dict(matplotlib.rcParams.copy())
    figure = plot(evaluated[0])
    assert figure._repr_svg_().startswith("<svg")
    figure.savefig(io.BytesIO(), format="png")
    assert figure.canvas.manager is None
    assert dict(matplotlib.rcParams.copy()) == before
    ours = Figure()
    assert plot(evaluated[0], ours.add_subplot()) is ours


def test_the_matrix_has_given_labels_down_the_side(evaluated):
    result = evaluated[0]
    for text in (texts := plots.plot_confusion(result).axes[0].texts):
        column, row = map(int, text.get_position())
        assert int(text.get_text()) == result.confusion_matrix[row, column]
    assert len(texts) == len(result.confusion)
