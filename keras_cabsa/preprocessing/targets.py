"""What a head that finds spans learns from: a text's marks, as numbers by token."""

from collections.abc import Mapping, Sequence

import numpy as np

from keras_cabsa.datasets.marks import Marks
from keras_cabsa.preprocessing.encoded import Encoded
from keras_cabsa.preprocessing.features import NO_LABEL
from keras_cabsa.preprocessing.passages import Passages, encode_passages
from keras_cabsa.preprocessing.preprocessor import Preprocessor
from keras_cabsa.text.spans import Span

# Each stands at a word's first token. `tag_ids` is 0 outside an aspect, or one of the two
# tags. The others are 0 for none, or 1 plus the position of the span's last token, or of
# the first token of the opinion's aspect.
SPAN_TARGETS = ("tag_ids", "aspect_ends", "opinion_ends", "opinion_owners")
BEGIN, INSIDE = 1, 2


def passages_with_targets(
    preprocessor: Preprocessor,
    texts: Mapping[str, Marks],
    unchecked: Mapping[str, Sequence[Span]] = {},
) -> Encoded:
    """Returns the texts' passages, with the features in `SPAN_TARGETS` too.

    A text's `unchecked` spans, which may be right or wrong, teach nothing.
    """
    passages = encode_passages(preprocessor, [*texts])
    tokens = passages.encoded.tokens
    words = tokens["word_ids"]
    begins_word = (words >= 0) & (words != np.roll(words, 1))
    targets = {name: np.zeros(len(words), "int32") for name in SPAN_TARGETS}
    targets["opinion_owners"][:] = NO_LABEL
    # Data that marks opinions leaves mere mentions unmarked, and other data calls them
    # neutral. In a mixture of the two, those teach the finder nothing either way.
    skips_neutral = any(marks.opinions for marks in texts.values())
    for at, (text, marks) in enumerate(texts.items()):
        locate = _Locator(passages, at)
        for first, last in filter(None, map(locate, unchecked.get(text, ()))):
            for target in targets.values():
                target[first : last + 1] = NO_LABEL
        if marks.opinions is None:
            targets["opinion_ends"][locate.real] = NO_LABEL
        for span, label in marks.aspects.items():
            if found := locate(span):
                first, last = found
                targets["tag_ids"][first : last + 1] = INSIDE
                targets["tag_ids"][first] = BEGIN
                targets["aspect_ends"][first] = 1 + tokens["position_ids"][last]
                if skips_neutral and marks.opinions is None and label == "neutral":
                    targets["aspect_ends"][first : last + 1] = NO_LABEL
        for opinion, aspect in marks.opinions or ():
            if found := locate(opinion[:2]):
                first, last = found
                targets["opinion_ends"][first] = 1 + tokens["position_ids"][last]
                owner = aspect and locate(aspect)
                if not aspect:
                    targets["opinion_owners"][first] = 0
                elif owner and passages.rows[owner[0]] == passages.rows[first]:
                    targets["opinion_owners"][first] = (
                        1 + tokens["position_ids"][owner[0]]
                    )
    tokens |= {name: np.where(begins_word, x, NO_LABEL) for name, x in targets.items()}
    return passages.encoded


class _Locator:
    """Finds a span's first and last token in one text, within its first passage."""

    def __init__(self, passages: Passages, text: int) -> None:
        self.rows = passages.rows
        first, last = np.searchsorted(passages.texts, [text, text + 1])
        start, stop = np.searchsorted(passages.rows, [first, last])
        self.real = start + np.flatnonzero(passages.spans[start:stop, 0] >= 0)
        self.starts, self.ends = passages.spans[self.real].T

    def __call__(self, span: Span) -> tuple[int, int] | None:
        first = np.searchsorted(self.ends, span[0], "right")
        touched = self.real[first : np.searchsorted(self.starts, span[1])]
        if not len(touched):
            return None
        return touched[0], touched[self.rows[touched] == self.rows[touched[0]]][-1]
