"""Queries on a run's language models: scoring text, predicting the next word and generating."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nnlm.errors import NnlmError
from nnlm.language.scoring import DEFAULT_MIX_WEIGHT, MODELS, MixScorer, Scorer
from nnlm.queries.tables import Tables, if_meant_as_k
from nnlm.store.layout import ARPA_NAME
from nnlm.store.location import Location
from nnlm.store.results import (
    Arpa,
    Evaluation,
    NeuralModel,
    NgramModel,
    PairScore,
    RareWords,
    Tokenized,
    Vocab,
)

if TYPE_CHECKING:
    from nnlm.language.model import LanguageModel
    from nnlm.language.texts import Reader
    from nnlm.ngram.arpa_reading import ArpaReader

Text = str | Sequence[str]


class LanguageQueries(Tables):
    """A text is a string, or a list of the tokens of one sentence. `model` is `ngram`, `nnlm`,
    `mix`, or `arpa` for exactly the exported file.

    Without `bos` a text is a fragment from within a sentence, and without `eos` it may go on.
    """

    def score(
        self,
        lines: str | Iterable[Text],
        model: str | None = None,
        *,
        per_line: bool = False,
        per_token: bool = False,
        bos: bool = True,
        eos: bool = True,
    ) -> dict[str, Any]:
        """The figures of these lines together, taken as the lines of a file would be.

        They are `log10_prob`, `bits_per_char`, `perplexity`, `perplexity_in_vocab`, `tokens`,
        `chars`, `oov` and `oov_rate`. `per_line` adds `lines`, with each one's figures, and
        `per_token` adds `by_token` to those. A string is the text itself, never a file's name.
        """
        if isinstance(lines, os.PathLike):
            raise TypeError("`score` takes the text itself. For a file, call `score_file`.")
        lines = lines.splitlines() if isinstance(lines, str) else lines
        chosen = self.language_model(model)
        if not (per_line or per_token) and (score := chosen.quick_score(lines, bos, eos)):
            return score
        from nnlm.language.lines import LineScores

        scores = LineScores(chosen, per_line=per_line, per_token=per_token, bos=bos, eos=eos)
        rows = list(scores.of_lines(lines, self.settings["input.document"] == "file"))
        return scores.total() | ({"lines": rows} if per_line or per_token else {})

    def score_file(
        self,
        place: str | os.PathLike[str],
        model: str | None = None,
        *,
        field: str | Sequence[str] | None = None,
        per_line: bool = False,
        per_token: bool = False,
    ) -> dict[str, Any]:
        """What `score` gives, for a file, folder or pattern.

        It is read with the run's own `input` settings. `field` stands in for `input.text_field`.
        """
        from nnlm.language.lines import LineScores

        scores = LineScores(self.language_model(model), per_line=per_line, per_token=per_token)
        rows = list(scores.of_files(os.fspath(place), self.settings, field))
        return scores.total() | ({"lines": rows} if per_line or per_token else {})

    def score_each(
        self, texts: Iterable[Text], model: str | None = None, bos: bool = True, eos: bool = True
    ) -> pa.Table:
        """A row of figures for each text, scored alone. One with no token gives nulls.

        Of several versions of one text, the best has the highest `log10_prob`. To rank different
        texts, take `bits_per_char`.
        """
        chosen = self.language_model(model)
        return chosen.score_each([texts] if isinstance(texts, str) else texts, bos, eos)

    def score_tokens(
        self, text: Text, model: str | None = None, bos: bool = True, eos: bool = True
    ) -> list[tuple[str, float]]:
        """Each token and each `</s>` with its log10 probability. They sum to the text's."""
        return next(self.language_model(model).score([text], bos, eos)).by_token()[0]

    def predict(
        self, text: Text, model: str | None = None, k: int | None = 10
    ) -> list[tuple[str, float]]:
        """The `k` likeliest words after `text`, with their probabilities.

        `text` is taken as the start of a document. If k is None, it gives all words and `<unk>`,
        which sum to 1.
        """
        ids, probabilities = self.language_model(model).predict(text, k)
        return list(zip(self.words(model).take(ids).to_pylist(), probabilities, strict=True))

    def generate(self, text: str = "", model: str | None = None, seed: int | None = None) -> str:
        """`text`, and words drawn from the model up to the end of a sentence.

        The same `seed` gives the same text.
        """
        return self.language_model(model).generate(text, self.words(model), seed)

    def words(self, model: str | None = None) -> pa.Array:
        """The words that the model knows, after `<unk>`, `<s>` and `</s>`."""
        is_exported = (model or self.default_model) == "arpa"
        return self._arpa.words if is_exported else self.vocabulary.tokens

    @property
    def default_model(self) -> str:
        """The best model that the run has, which answers where `model` is left out."""
        ngram, neural = self.stages.find(NgramModel), self.stages.find(NeuralModel)
        if not (ngram or neural) and Arpa.stage in self.stages:
            return "arpa"
        return "ngram" if not neural else "mix" if ngram else "nnlm"

    def language_model(self, model: str | None = None) -> "LanguageModel":
        if model not in self._models:
            from nnlm.language.model import LanguageModel

            scorer = self._scorer(name := model or self.default_model)
            reader = self._arpa_text_reader if name == "arpa" else self.reader
            self._models[model] = LanguageModel(reader, scorer)
        return self._models[model]

    @cached_property
    def reader(self) -> "Reader":
        from nnlm.language.texts import Reader

        stages = self.stages
        return Reader.open(stages.need(Tokenized), stages.need(Vocab), stages.find(RareWords))

    def _pair_score(self, model: str | None, file: str) -> PairScore:
        from nnlm.language.pairs import Pairs

        chosen = self.language_model(model)
        return Pairs.read(file, chosen.reader).score(model or self.default_model, chosen.scorer)

    def _scorer(self, model: str) -> Scorer:
        if model not in MODELS:
            raise NnlmError(
                f"There is no model {model!r}. Choose one of {', '.join(MODELS)}."
                + if_meant_as_k(model)
            )
        if model == "arpa":
            return self._arpa_scorer
        if model != "mix":
            return self._ngram if model == "ngram" else self._neural
        fitted = (measured := self.stages.find(Evaluation)) and measured.result.mix_weight
        return MixScorer(self._ngram, self._neural, fitted or DEFAULT_MIX_WEIGHT)

    @cached_property
    def _models(self) -> dict[str | None, "LanguageModel"]:
        return {}

    @cached_property
    def _ngram(self) -> Scorer:
        from nnlm.ngram.lookup import open_scorer

        return open_scorer(self.stages.need(NgramModel))

    @property
    def _arpa_file(self) -> Location:
        return self.stages.need(Arpa).folder / ARPA_NAME

    @cached_property
    def _arpa(self) -> "ArpaReader":
        from nnlm.corpus.files import list_files
        from nnlm.ngram.arpa_reading import ArpaReader

        return ArpaReader(list_files([str(self._arpa_file)]).files[0])

    @cached_property
    def _arpa_scorer(self) -> Scorer:
        from nnlm.ngram.lookup import open_arpa_scorer

        return open_arpa_scorer(self._arpa)

    @cached_property
    def _arpa_text_reader(self) -> "Reader":
        from nnlm.language.lexicon import Lexicon
        from nnlm.language.texts import Reader

        return Reader(self.tokenizer, Lexicon.without_spelling(self._arpa.words))

    @cached_property
    def _neural(self) -> Scorer:
        model = self.stages.need(NeuralModel)
        from nnlm.neural.scoring import NeuralScorer

        return NeuralScorer(model.folder, self.settings["train.device"])
