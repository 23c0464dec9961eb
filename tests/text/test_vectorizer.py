import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from textnb import Tokenizer, Vectorizer


@pytest.mark.parametrize("tfidf", [False, True])
@pytest.mark.parametrize("ngrams", [(1, 1), (1, 2), (2, 3)])
@pytest.mark.parametrize("options", [{}, {"binary": True}, {"min_df": 2, "max_df": 0.1}])
def test_matches_scikit_learn_on_the_same_tokens(topics, tfidf, ngrams, options):
    train, test = topics[0][:200], ["", *topics[0][200:]]
    peer_class = TfidfVectorizer if tfidf else CountVectorizer
    peer = peer_class(tokenizer=Tokenizer(), token_pattern=None, ngram_range=ngrams, **options)
    ours = Vectorizer(ngrams, tfidf=tfidf, **options)
    assert_allclose(ours.fit_transform(train).toarray(), peer.fit_transform(train).toarray())
    assert ours.vocabulary_ == peer.vocabulary_
    matrix = pickle.loads(pickle.dumps(ours)).transform(iter(test))
    assert matrix.format == "csr"
    assert_allclose(matrix.toarray(), peer.transform(test).toarray())


def test_max_features_keeps_the_most_frequent():
    vectorizer = Vectorizer(max_features=2).fit(["c c c b", "a d d"])
    assert list(vectorizer.get_feature_names_out()) == ["c", "d"]
    assert vectorizer.transform([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({}, ["", "."], "empty"),
        ({"min_df": 5}, ["a"], "lower min_df"),
        ({"max_df": 1.5}, ["a"], "max_df"),
        ({"max_features": 0}, ["a"], "max_features"),
    ],
)
def test_errors_name_the_cause(options, texts, message):
    with pytest.raises(ValueError, match=message):
        Vectorizer(**options).fit(texts)
