"""Whole words in scripts without spaces, and how their tokens are shown."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import textnb
from textnb import TextClassifier, Tokenizer
from textnb.cli import main
from textnb.text.tokens import segmenting

TEXTS = ["味道不错，非常满意", "味道不错", "速度太慢，非常失望", "速度太慢"]
LABELS = ["pos", "pos", "neg", "neg"]


@pytest.fixture
def jieba():
    pytest.importorskip("jieba")
    return Tokenizer(segmenter="jieba")


def highlighted(model, text):
    return [text[h.start : h.end] for h in model.explain(text).highlights]


def test_spaces_part_the_words_of_segmented_text():
    tokenizer = Tokenizer(segmenter="spaces", stop_words=["的"])
    tokens = tokenizer("我们 的 目的，卡拉OK! ไม่ ดี 영화")
    assert tokens == ["我们", "目的", "卡拉ok", "!", "ไม่", "ดี", "영화"]


def test_jieba_joins_chinese_and_leaves_other_scripts(jieba):
    tokens = jieba("味道不错，味，道 Café don't ไม่ 👍🏽")
    assert tokens == ["味道", "不错", "味", "道", "café", "don't", "ไ", "ม่", "👍🏽"]
    assert Tokenizer(segmenter="jieba", stop_words=["的"])("我们的目的") == ["我们", "目的"]


@given(st.lists(st.text("味道不错我们 ，a㐀", max_size=8), max_size=4))
def test_jieba_cuts_a_text_alike_in_any_batch(batch):
    pytest.importorskip("jieba")
    tokenizer = Tokenizer(segmenter="jieba")
    spans = tokenizer.spans(batch)
    for number, text in enumerate(batch):
        tokens = spans.strings()[spans.indptr[number] : spans.indptr[number + 1]]
        assert tokens == tokenizer(text)
        assert "".join(tokens) == "".join(Tokenizer()(text))


def test_a_saved_model_explains_in_whole_words(jieba, tmp_path):
    TextClassifier(tokenizer=jieba).fit(TEXTS, LABELS).save(tmp_path / "m.nb")
    model = textnb.load(tmp_path / "m.nb")
    assert model.tokenizer == jieba
    assert {"味道", "不错"} <= dict(model.top_terms("pos")).keys()
    assert highlighted(model, "味道不错") == ["味道", "不错"]


def test_another_dictionary_is_refused(jieba, tmp_path, monkeypatch):
    import jieba as module

    TextClassifier(tokenizer=jieba).fit(TEXTS, LABELS).save(tmp_path / "m.nb")
    (other := tmp_path / "dict.txt").write_text("味道不错 5\n", encoding="utf-8")
    monkeypatch.setattr(module.Tokenizer, "get_dict_file", lambda self: other.open("rb"))
    monkeypatch.setattr(segmenting, "_jieba", segmenting._jieba.__wrapped__)
    with pytest.raises(ValueError, match=r"another dictionary.*train the model again"):
        textnb.load(tmp_path / "m.nb").predict(TEXTS)


def test_jieba_is_imported_late_says_nothing_and_leaves_no_cache(jieba, tmp_path):
    program = (
        "import sys, textnb; textnb.Tokenizer()('味道'); assert 'jieba' not in sys.modules;"
        "assert textnb.Tokenizer(segmenter='jieba')('味道') == ['味道']"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_the_command_takes_a_segmenter_and_chinese_stop_words(jieba, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["text,label", *map(",".join, zip(TEXTS, LABELS, strict=True))]
    (tmp_path / "d.csv").write_text("\n".join(rows), encoding="utf-8")
    (tmp_path / "stop.txt").write_text("非常、味道，速度\n", encoding="utf-8")
    command = ["train", "d.csv", "-o", "m.nb", "--stop-words", "stop.txt"]
    assert main(command) == 0
    assert textnb.load("m.nb").tokenizer("味道非常不错") == ["不", "错"]
    assert main([*command, "--segmenter", "jieba"]) == 0
    assert textnb.load("m.nb").tokenizer("味道非常不错") == ["不错"]


def test_characters_that_point_the_same_way_are_highlighted_as_a_phrase():
    model = TextClassifier("multinomial").fit(TEXTS, LABELS)
    text = "味道不错速度太慢，满意ok"
    assert highlighted(model, text) == ["味道不错", "速度太慢", "满意", "ok"]
    explanation = model.explain(text)
    shares = sum(h.contribution for h in explanation.highlights)
    assert shares + explanation.baseline == pytest.approx(explanation.score)


def test_korean_is_learned_by_syllable_and_shown_as_written():
    model = TextClassifier().fit(["최고의 영화 ㅋㅋ", "최악의 영화"], ["pos", "neg"])
    assert model.predict(["최고였다", "최악이네"]).tolist() == ["pos", "neg"]
    assert {"최고", "ㅋㅋ"} <= dict(model.top_terms("pos", 20)).keys()
    assert highlighted(model, "최고였다 영화") == ["최고였다", "영화"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_a_stop_word_file_is_read_in_its_own_encoding(encoding, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = ["text,label", *map(",".join, zip(TEXTS, LABELS, strict=True))]
    (tmp_path / "d.csv").write_text("\n".join(rows), encoding="utf-8")
    (tmp_path / "stop.txt").write_bytes("非常\r\n我们\r\n的\r\n味道\r\n".encode(encoding))
    command = ["train", "d.csv", "-o", "m.nb", "--stop-words", "stop.txt"]
    assert main(command) == 0
    assert "4 stop words from stop.txt: '非常', '我们'" in capsys.readouterr().err
    assert textnb.load("m.nb").tokenizer("我们的味道非常不错") == ["不", "错"]
    (tmp_path / "stop.txt").write_bytes(bytes(range(256)))
    assert main(command) != 0
    assert "save it as UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
@pytest.mark.parametrize("words", ["我们", "啊\n吧", "呢"])
def test_a_few_stop_words_are_read_beside_gbk_data(words, encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["text,label", *map(",".join, zip(TEXTS, LABELS, strict=True))]
    (tmp_path / "d.csv").write_text("\n".join(rows), encoding="gbk")
    (tmp_path / "stop.txt").write_text(words, encoding=encoding)
    assert main(["train", "d.csv", "-o", "m.nb", "--stop-words", "stop.txt"]) == 0
    assert textnb.load("m.nb").tokenizer(words + "好") == ["好"]
