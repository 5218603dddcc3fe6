"""Lets the reader of a file ask a model what some texts say, when it is in doubt."""

import os
import warnings
from collections.abc import Sequence

from keras_cabsa.src.data.text.language import is_foreign, languages_of
from keras_cabsa.src.reviews.open_model import Model, open_on_own_base
from keras_cabsa.src.reviews.reading.evidence import ReviewText
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import MULTILINGUAL_MODEL

SMALL_MODEL = "reviews-small"
# With more texts in other languages than this, an English model tells too little.
_FOREIGN_SHARE = 0.5


class OpinionProbe:
    """A `FindOpinions` that opens its model when it is first called.

    Args:
        model: The user's own model or its name, so that no other is needed. By default,
            the small ready model reads English, and the multilingual one the rest.
        backbone: Where the models' bases are, if not under their stored names.
        exact: Whether the user's model is to compute in float32.

    Attributes:
        model: The user's model, which is opened if it was needed.
    """

    def __init__(
        self,
        model: Model | AnyPath | None = None,
        backbone: AnyPath | Sequence[AnyPath] | None = None,
        *,
        exact: bool = False,
    ) -> None:
        self.model = model
        if isinstance(backbone, str | os.PathLike):
            backbone = [backbone]
        self._backbones = backbone or []
        self._exact = exact
        self._ready_models: dict[str, Model | None] = {}

    def __call__(self, answers: Sequence[ReviewText]) -> list[list[str]] | None:
        """Returns the kinds of the findings in each text, or None if it cannot tell."""
        texts = [answer.text for answer in answers]
        are_foreign = [is_foreign(language) for language in languages_of(texts)]
        is_mostly_foreign = sum(are_foreign) > _FOREIGN_SHARE * len(texts)
        if isinstance(self.model, str | os.PathLike):
            self.model = open_on_own_base(
                self.model, self._backbones, may_fetch=False, exact=self._exact
            )
        model = self.model
        if model is None:
            model = self._ready(MULTILINGUAL_MODEL if is_mostly_foreign else SMALL_MODEL)
        if model is None or not model.finds_aspects:
            return None
        if is_mostly_foreign and model.reads_english_only:
            return None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* reads English only")
            found = model.analyze(texts, questions=[each.question for each in answers])
        return [[finding["kind"] for finding in findings] for findings in found]

    def _ready(self, name: str) -> Model | None:
        """Opens a ready model once. Returns None if it cannot, as when offline."""
        if name not in self._ready_models:
            try:
                self._ready_models[name] = open_on_own_base(
                    name, self._backbones, may_fetch=True, exact=False
                )
            except (OSError, RuntimeError, ValueError):
                self._ready_models[name] = None
        return self._ready_models[name]
