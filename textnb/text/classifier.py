"""The classifier for raw text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from textnb.blend.model import Model
from textnb.blend.sources import Sources
from textnb.blend.weightings import recipe
from textnb.core.classifier import Prediction, Scored
from textnb.core.csr import Array
from textnb.core.explanation import Explanation
from textnb.core.labels import Label, Priors, class_shares, one_column, positions
from textnb.core.source import Source
from textnb.core.threads import in_threads
from textnb.io.errors import OptionError, option
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.tally import Tally
from textnb.naive_bayes.textbook import Textbook
from textnb.text import learning
from textnb.text.chunks import chunks_with_progress
from textnb.text.columns import first_examples, text_of, texts_of
from textnb.text.encoder.embedding import Encoder
from textnb.text.encoder.opening import EncoderOwner
from textnb.text.encoder.source import ENCODER, EncoderSource, encoder_source
from textnb.text.learning import TEXT, Chunk, labelled_chunks, text_source
from textnb.text.pruning import pruned
from textnb.text.settings import Settings, check_tags, checked_settings
from textnb.text.source import TextSource
from textnb.text.tagging import Tagger
from textnb.text.tokenizer import Tokenizer
from textnb.text.unlabelled.fitting import soft_source, with_fewer_soft_terms, with_pool
from textnb.text.unlabelled.source import UNLABELLED, SoftSource

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Scores are dense, so with many classes a chunk holds fewer texts.
_CHUNK_SCORES = 1 << 20
# An encoder takes seconds over this many, and the progress bar moves once a chunk.
_ENCODED_TEXTS = 512
# A batch of this share of the texts learned would come to need every weight and the whole hash
# table. Making them first, side by side, is up to a fifth faster than making them on the way.
_LARGE_BATCH = 1 / 8


class TextEvidence(NamedTuple):
    scores: Array  # (texts, classes)
    informed: Array  # whether any term was known


class TextClassifier(Tagger, EncoderOwner):
    """Labels texts, or tags them if it is trained on lists of labels or an indicator matrix.

    Texts may be the rows of a table, whose columns are joined, and later matched by name.

    model: "auto" blends several weightings and calibrates itself; "multinomial", "bernoulli"
        and "complement" are the textbook models.
    alpha: a textbook model's additive smoothing; None is Laplace's 1.
    ngrams: the longest run of words that is a term, or (shortest, longest).
    binary: count a term once in a text.
    priors: None for the classes' shares in training, "balanced", or the shares to assume.
    threshold: a verdict whose probability is under this is unsure, as is a text that fits no
        class well enough.
    max_terms: whenever there are more terms than this, drop the rarest.
    encoder: also weigh sentence embeddings: a sentence-transformers model's name on the Hugging
        Face hub, its folder, or any object with `encode(texts)`.
    tag_cutoffs: by tag, the probability from which it is given. Other tags' are chosen for F1.

    `priors`, `threshold` and `tag_cutoffs` may be changed at any time, the rest only before `fit`.
    """

    input_kind: ClassVar[Literal["text"]] = "text"

    def __init__(
        self,
        model: str = "auto",
        alpha: float | None = None,
        ngrams: int | tuple[int, int] = 2,
        binary: bool = True,
        priors: Priors = None,
        threshold: float | None = None,
        tokenizer: Tokenizer | None = None,
        max_terms: int | None = None,
        encoder: Any = None,
        tag_cutoffs: Mapping[Any, float] | None = None,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.ngrams = ngrams
        self.binary = binary
        self.priors = priors
        self.threshold = threshold
        self.tokenizer = tokenizer
        self.max_terms = max_terms
        self.encoder = encoder
        self.tag_cutoffs = tag_cutoffs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, unlabelled: Any = None) -> Self:
        """Learn texts and their labels from nothing. Generators are read once, in step.

        `unlabelled` is a pool of texts like those to be labelled, of any size.
        """
        X, y, trained_on = first_examples(X, y)
        model = self._updated(None, X, y, sample_weight, 1, partial(check_tags, self))
        self._check_trained(model)
        assert model is not None
        self._check_update(model.tally)
        if unlabelled is not None:
            model = self._with_pool(model, texts_of(unlabelled, trained_on))
        model.prepare()
        self.trained_on = trained_on
        return self._adopt(model)

    def fit_unlabelled(self, pool: Any) -> Self:
        """Do what `fit` does with `unlabelled`, for a model learned in batches or merged."""
        model = self._fitted()
        self._check_settings(model)
        self.check_trained()
        return self._adopt(self._with_pool(model, texts_of(pool, self.trained_on)))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more. New words and classes are welcome, so `classes` is never needed."""
        X, y, trained_on = self._examples(X, y)
        model = self._updated(self._model, X, y, sample_weight, 1, self._check_update)
        self.trained_on = trained_on
        return self._adopt(model)

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take back texts that were learned under these labels, and with these weights.

        Refused if the counts show that they cannot have been; past that, the caller is trusted.
        """
        if text_source(self._model or self._fitted()).table.dropped:
            raise OptionError(
                "this model has dropped terms (by ",
                option("max_terms"),
                " or prune), so it cannot forget "
                "exactly; forget in a model that has all its terms, or train again",
            )
        X, y, _ = self._examples(X, y)
        return self._adopt(self._updated(self._model, X, y, sample_weight, -1, self._check_update))

    def merge(self, other: Self) -> Self:
        """Add what another model with the same settings has learned; it is left unchanged."""
        model = super().merge(other)._model
        model = model and with_fewer_soft_terms(model, self.max_terms)
        return self._adopt(model and learning.within_limits(model, self.max_terms))

    def retune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the blend on texts that were learned before the model was saved. No count changes."""
        model = self._fitted()
        self._check_settings(model)
        if not model.tuning:
            raise OptionError(
                "only ", option("model", "auto"), " has a blend to tune; there is no need to retune"
            )
        X, y, _ = self._examples(X, y)
        labelled = _labelled(X, y, sample_weight, self._encoder(model))
        return self._adopt(model.retuned(learning.learned_batches(model, labelled)))

    def prune(self, max_terms: int | None = None, max_bytes: int | None = None) -> Self:
        """Return a smaller copy that keeps the commonest terms, and cannot forget the rest.

        With no limit given, it keeps only what was counted for more than one text.
        """

        def file_size(model: Model) -> int:
            return self._with_model(model).stored().file_size()

        return self._with_model(pruned(self._fitted(), max_terms, max_bytes, file_size))

    def classify(self, text: str | Mapping[str, Any]) -> Prediction:
        """Return one text's label, that label's probability, and whether it is unsure."""
        return next(self._verdicts(self._score_texts([text_of(text, self.trained_on)])))

    def evidence(self, X: Any) -> TextEvidence:
        """Return the scores without the prior, for combining with evidence of another kind."""

        def without_prior(texts: list[str]) -> Scored:
            scores, coverage, *_ = self._fitted().evidence(self._encoded(texts), len(texts))
            scores[coverage == 0] = 0
            return Scored(scores, coverage > 0)

        nothing = np.zeros((0, len(self._fitted_classes()))), np.zeros(0, bool)
        blocks = [nothing, *(block[:2] for block in self._by_chunk(without_prior, X))]
        scores, informed = map(np.concatenate, zip(*blocks, strict=True))
        return TextEvidence(self._by_column(scores, 0), informed)

    def explain(
        self,
        text: str | Mapping[str, Any],
        label: Label | None = None,
        against: Label | None = None,
    ) -> Explanation:
        """Say what each term adds to the log-odds of `label` against another class.

        By default those are the two likeliest classes. A tag stands against its absence.
        """
        encoded = self._encoded([text := text_of(text, self.trained_on)])
        values = dict.fromkeys(encoded, text) | {ENCODER: encoded.get(ENCODER)}
        return self._explain(values, encoded, label, against, text)

    def check_trained(self) -> None:
        self._check_trained(self._model)

    @property
    def class_count_(self) -> Array:
        """The texts in each of `classes_`, or the sum of their weights."""
        return _whole_if_exact(super().class_count_)

    @property
    def documents_(self) -> float:
        """The number of texts, or the sum of their weights."""
        total: float = _whole_if_exact(np.array(self._fitted().tally.total)).item()
        return total

    @property
    def n_terms_(self) -> int:
        return self._source.table.size

    @property
    def unlabelled_documents_(self) -> int:
        """The number of unlabelled texts behind the soft counts."""
        soft = soft_source(self._fitted())
        return soft.texts if soft else 0

    @property
    def dropped_terms_(self) -> int:
        return self._source.table.dropped

    @property
    def feature_count_(self) -> "csr_array[Any]":
        """A copy of the counts, as (classes, terms), in the order of `get_feature_names_out`."""
        table = self._source.table
        rows = table.rows(self._source.sorted_terms()).by_class
        places = positions(self._classes, classes := self.classes_.tolist()).take(rows.indices)
        rows = rows._replace(indices=places, data=_whole_if_exact(rows.data))
        return rows.matrix(len(classes)).T.tocsr()

    def get_feature_names_out(self) -> Array:
        return np.array(self._source.vocabulary.names(self._source.sorted_terms()), object)

    @property
    def _source(self) -> TextSource:
        return text_source(self._fitted())

    def _examples(self, X: Any, y: Any) -> tuple[Any, Any, Any]:
        """Return plain texts and labels, and the `trained_on` of a model that learns them."""
        if not self._model:
            return first_examples(X, y)
        return texts_of(X, self.trained_on), self._labels(y), self.trained_on

    def _updated(
        self, model: Model | None, X: Any, y: Any, sample_weight: Any, sign: int, check: Any
    ) -> Model | None:
        finder, textbook, max_terms = self._check_settings(model)
        encoder = self._encoder(model)

        def start(multilabel: bool) -> Model:
            weighting = textbook or recipe("tags" if multilabel else "classes")
            sources: dict[str, Source] = {TEXT: TextSource.empty(finder, weighting, multilabel)}
            if encoder:
                sources[ENCODER] = EncoderSource.empty(encoder.fingerprint, multilabel)
            return Model.empty(Sources(sources), multilabel, tuned=not textbook)

        labelled = _labelled(X, y, sample_weight, encoder)
        return learning.updated(model, start, labelled, sign, check, max_terms)

    def _with_pool(self, model: Model, pool: Any) -> Model:
        def evidence(of: Model, texts: list[str]) -> Array:
            return self._with_model(of).evidence(texts).scores

        return with_pool(model, pool, self.max_terms, evidence)

    def _check_settings(self, model: Model | None = None) -> Settings:  # type: ignore[override]
        return checked_settings(self, model)

    def _check_update(self, tally: Tally[Any]) -> None:
        check_tags(self, tally)
        if self.priors is not None:
            class_shares(self.priors, tally.classes, tally.class_counts)

    @staticmethod
    def _check_trained(model: Model | None) -> None:
        if model is None:
            raise ValueError(
                "there are no texts to learn from; give at least two, with their labels"
            )
        if not text_source(model).table.size:
            raise ValueError(
                "every training text is empty or has no tokens; "
                "check the text column and the tokenizer"
            )
        if model.tally.multilabel and not model.tally.classes:
            raise ValueError("every list of tags is empty; tag at least one text")
        model.tally.check_classes("texts")

    def _base(self) -> Array:
        # The complement model is defined without a prior.
        weighting, prior = self._source.weighting, self._log_prior()
        is_complement = isinstance(weighting, Textbook) and weighting.event_model == "complement"
        return np.zeros_like(prior) if is_complement and self.priors is None else prior

    def _encoded(self, texts: list[str]) -> dict[str, Any]:
        model = self._fitted()
        source = text_source(model)
        scanned = source.finder.scan(texts)
        encoded: dict[str, Any] = {TEXT: source.documents(scanned)}
        if soft := soft_source(model):
            encoded[UNLABELLED] = soft.documents(scanned)
        if encoder := self._encoder(self._model):
            encoded[ENCODER] = encoder.encode(texts)
        return encoded

    def _by_chunk(self, score: Callable[[list[str]], Scored], texts: Any) -> Iterator[Scored]:
        most = max(_CHUNK_SCORES // len(self._fitted_classes()), 1)
        model, texts = self._fitted(), one_column(texts_of(texts, self.trained_on), "texts")
        if isinstance(texts, Sequence) and len(texts) >= _LARGE_BATCH * model.tally.records:
            model.prepare()
        if ENCODER not in model.sources:
            return in_threads(score, chunks_with_progress(texts, "labelling", most))
        # An encoder has threads of its own, and reading ahead of it would mislead the progress bar.
        return map(score, chunks_with_progress(texts, "labelling", min(most, _ENCODED_TEXTS)))

    def _score_texts(self, texts: list[str]) -> Scored:
        check_tags(self, self._fitted().tally)  # Priors and cutoffs may have been set since.
        return self._score(self._encoded(texts), len(texts))

    def _scored(self, X: Any) -> Iterator[Scored]:
        return self._by_chunk(self._score_texts, X)

    def _settings(self) -> dict[str, Any]:
        finder, textbook, _ = self._check_settings(self._model)
        settings = super()._settings() | finder.settings() | {"alpha": textbook and textbook.alpha}
        # The encoder is known by its fingerprint, which is stored with its statistics.
        del settings["encoder"]
        return settings

    @classmethod
    def _arguments(cls, settings: dict[str, Any]) -> dict[str, Any]:
        ngrams = settings["ngrams"]
        ngrams = tuple(ngrams) if isinstance(ngrams, list) else ngrams
        return super()._arguments(settings) | {"tokenizer": None, "ngrams": ngrams}

    def _restore_sources(self, stored: Stored, classes: int) -> Sources:
        text = TextSource.restored(stored.part(TEXT), classes)
        sources: dict[str, Source] = {TEXT: text}
        if ENCODER in stored.header:
            sources[ENCODER] = EncoderSource.restored(stored.part(ENCODER), classes)
        if UNLABELLED in stored.header:
            expect(self.model == "auto" and not text.table.multilabel, "soft counts")
            sources[UNLABELLED] = SoftSource.restored(stored.part(UNLABELLED), classes, text.finder)
        return Sources(sources)

    def _restore(self, stored: Stored) -> None:
        terms = stored.part("statistic").part(TEXT).part("terms")
        if terms.header["tokenizer"]["settings"] != Tokenizer().settings():
            self.tokenizer = Tokenizer.restored(terms.part("tokenizer"))
        super()._restore(stored)
        model = self._fitted()
        expect(self._source.table.multilabel == model.tally.multilabel, "kind of labels")
        expect(bool(model.tuning) == (self.model == "auto"), "blend")
        expect(model.tally.class_counts.all(), "class counts")
        if source := encoder_source(model):
            expect(model.tuning and source.multilabel == model.tally.multilabel, "encoder")
        self.encoder = source and source.fingerprint.name


def _labelled(X: Any, y: Any, sample_weight: Any, encoder: Encoder | None) -> Iterator[Chunk]:
    if encoder is None:
        return labelled_chunks(X, y, sample_weight)
    labelled = labelled_chunks(X, y, sample_weight, _ENCODED_TEXTS)
    return (chunk._replace(encoded={ENCODER: encoder.encode(chunk.texts)}) for chunk in labelled)


def _whole_if_exact(counts: Array) -> Array:
    return counts.astype(np.int64) if (counts % 1 == 0).all() and (counts < 2**53).all() else counts
