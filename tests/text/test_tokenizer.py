import unicodedata

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from textnb import Tokenizer

UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{N}]]"
WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--{UNSPACED}]+"
EMOJI = r"\p{Extended_Pictographic}\p{Emoji_Modifier}?"
TOKEN = regex.compile(
    rf"{WORD}(?:'{WORD})*|[\p{{Sc}}!?%]"
    rf"|(?:{UNSPACED}|{EMOJI}(?:\u200d{EMOJI})*|\p{{Emoji_Modifier}}|\p{{RI}}{{1,2}})\p{{M}}*",
    regex.V1,
)
STABLE = r"[\p{Extended_Pictographic}--\p{NFKC_QC=No}]"
JOINED = regex.compile(rf"(?<={STABLE}\p{{Emoji_Modifier}}?)\u200d(?={STABLE})", regex.V1)


def reference(text, keep_case=False):
    parts = JOINED.split(text.replace("\ufe0f", ""))
    visible = "\u200d".join(regex.sub(r"\p{DI}", "", part) for part in parts)
    text = unicodedata.normalize("NFKC", visible.replace("´", "'")).replace("’", "'")
    return TOKEN.findall(text if keep_case else text.casefold())


AWKWARD = (
    "aZe1_ '’＇!?%$€£.-\n\0éÉßİſﬁ½™…´ｆＡ，！Дйж中文ーｶﾞกั้ำकि़्각\u1100\u1161\u11a8"
    "\u0301\u0323\u200b\u200d\u200d\xad\xa0\ufe0f\u20e3👍👩❤🏽🇩🇪\ud800\udc00"
)
texts = st.text(st.sampled_from(AWKWARD), max_size=30) | st.text(st.characters(), max_size=30)


@settings(max_examples=600)
@given(st.lists(texts, max_size=5), st.booleans())
def test_agrees_with_a_plain_regex_on_any_unicode(batch, keep_case):
    spans = Tokenizer(keep_case=keep_case).spans(batch)
    tokens = spans.strings()
    for number, text in enumerate(batch):
        assert tokens[spans.bounds[number] : spans.bounds[number + 1]] == reference(text, keep_case)


def test_agrees_with_the_regex_on_every_character_of_the_first_planes():
    batch = [f"a{chr(point)}b {chr(point)}" for point in range(0x20000)]
    assert Tokenizer().spans(batch).strings() == reference(" ".join(batch))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("मुझे किताब पसंद है", ["मुझे", "किताब", "पसंद", "है"]),
        ("免费iPhone", ["免", "费", "iphone"]),
        ("ไม่ดี", ["ไ", "ม่", "ดี"]),
        ("great 👍🏽 😡", ["great", "👍🏽", "😡"]),
        ("👨‍👩‍👧🇩🇪🇫🇷❤️", ["👨‍👩‍👧", "🇩🇪", "🇫🇷", "❤"]),
        ("don't don’t don´t 'quoted'", ["don't", "don't", "don't", "quoted"]),
        ("fr\u200bee ｆｒｅｅ", ["free", "free"]),
        ("café cafe\u0301", ["café", "café"]),
        ("STRASSE Straße", ["strasse", "strasse"]),
        ("Win $5, 100%!?", ["win", "$", "5", "100", "%", "!", "?"]),
        ("bad\ud800half", ["bad", "half"]),
        ("", []),
    ],
)
def test_known_answers(text, tokens):
    assert Tokenizer()(text) == tokens


@given(texts)
def test_a_pattern_finds_whole_matches_in_the_folded_text(text):
    assert Tokenizer(pattern=TOKEN.pattern.join(["(?V1)(", ")|"]))(text) == reference(text)


def test_options():
    assert Tokenizer(pattern=r"\S+")("C++ and #Tags") == ["c++", "and", "#tags"]
    assert Tokenizer(stop_words=["The", "nevertheless"])("the cat NEVERTHELESS") == ["cat"]
    assert Tokenizer(keep_case=True)("US us Да") == ["US", "us", "Да"]
    assert Tokenizer(stop_words={"b", "a"}) == Tokenizer(stop_words=["A", "b"])


@given(st.lists(st.text(st.sampled_from("abé中 ,"), max_size=8), max_size=4), st.integers(1, 3))
def test_character_ngrams_slide_over_the_words_and_single_spaces(batch, shortest):
    spans = Tokenizer(char_ngrams=(shortest, 3)).spans(batch)
    for number, text in enumerate(batch):
        words = " ".join(text.replace(",", " ").split())
        line = f" {words} " if words else ""
        sizes = range(shortest, 4)
        expected = [line[i : i + n] for i in range(len(line)) for n in sizes if i + n <= len(line)]
        assert spans.strings()[spans.bounds[number] : spans.bounds[number + 1]] == expected


@given(texts, st.sampled_from([{}, {"char_ngrams": 2}, {"pattern": r"\S+"}, {"stop_words": ["a"]}]))
def test_every_token_is_located_inside_the_text(text, options):
    starts, ends = Tokenizer(**options).locate(text)
    assert len(starts) == len(Tokenizer(**options)(text))
    assert all(0 <= start <= end <= len(text) for start, end in zip(starts, ends, strict=True))


def test_locations_point_at_the_unfolded_words():
    text = "The ＦＲ\u200bＥＥ Straße, he 👍🏽"
    starts, ends = Tokenizer(stop_words=["the"]).locate(text)
    found = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert found == ["ＦＲ\u200bＥＥ", "Straße", "he", "👍🏽"]


@pytest.mark.parametrize(
    "options",
    [
        {"pattern": "("},
        {"pattern": 3},
        {"stop_words": "english"},
        {"stop_words": [1]},
        {"stop_words": ["New York"]},
        {"keep_case": "yes"},
        {"char_ngrams": 0},
        {"char_ngrams": (4, 2)},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Tokenizer(**options)


def test_a_heap_of_marks_is_cut_short():
    assert Tokenizer()("x" + "\u0301\u0323" * 100_000) == ["x" + "\u0323" * 50 + "\u0301" * 50]
