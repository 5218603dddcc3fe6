"""Finds the columns in which people wrote, by their cells. A header is only a hint."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_cabsa.src.data.files.cells import cell_text, is_figure
from keras_cabsa.src.data.files.headers import ROLE_HEADERS, header_key
from keras_cabsa.src.data.text.stock_phrases import is_non_answer, words_of

Table = Mapping[str, Sequence[Any]]

_BODY = re.compile(
    r"\b(text[eo]?|reviews?|sentences?|tweets?|content|body|feedback|verbatims?|pros?|cons?"
    r"|answer|opinion|message|avis|[ck]omm?[ea]nt\w*|bewertung|rezension|rese[nñ]a|recensione)\b"
    r"|отзыв|コメント|レビュー|本文|评论|評論|내용|리뷰"
)
_TITLE = re.compile(
    r"\b(title|headline|heading|summary|subject|titre|titel|t[ií]tulo|titolo)\b|タイトル|标题"
)
# These are about a review or its writer, and are not its words.
_BESIDE = re.compile(
    r"\b(id|url|link|username|location|language|type|status|tags?|source|internal|agent|bio"
    r"|question)\b|\b(author|user)\b(?! (reviews?|comments?|feedback|text|opinion)\b)"
    r"|\b(product|item|job|book|app|movie|course|listing) (title|description|summary)\b"
    r"|^(private|admin|staff|team|moderator) notes?$"
)
# These hold the reviews only where no other column does.
_SECOND_CHOICE = re.compile(
    r"\b(translat\w+|clean\w*|\w*processed|lemma\w*|tokens?)\b|^notes?$"
)
# A header or a question that asks who someone is, or how to reach them.
_PERSONAL = re.compile(
    r"\byour (\w+ )?(name|address|e ?mail)\b"
    # In "name one thing" and "what should we address", these are verbs.
    r"|(?<!\bwe )(?<!\bto )\b(names?|address(es)?)\b"
    r"(?! (one|two|three|an?|the|any\w*|some\w*|your|this|these|it|them)\b)"
    r"|\b(surname|nickname|post(al)? ?code|zip ?code|(tele)?phone number|mobile number)\b"
    r"|\b(contact|personal|your) (details|info\w*)\b|\b(contact|reach|call) you\b"
    r"|\bwhere (do you live|(should|shall|can) we send)\b"
    r"|^(e ?mail|(tele)?phone|contact|street|city|city town)( \d)?$"
    r"|\b(nom|prénom|adresse|coordonnées|(vor|nach)name|namen|anschrift|kontaktdaten"
    r"|(su|tu) nombre|nombre (y|completo)|apellidos?|dirección|domicilio"
    r"|datos de contacto"
    r"|nome|sobrenome|endereço|morada|cognome|indirizzo|naam|adres|namn|navn|adress|imię"
    r"|nazwisko|jméno|adresa|soyad\w*|adresiniz\w*|nama|alamat|họ (và )?tên|địa chỉ"
    r"|имя|фио|фамили\w|адрес|контакты|όνομα|διεύθυνση|الاسم|اسمك|عنوانك|כתובת)\b|^nombre$"
    r"|氏名|名前|住所|連絡先|電話番号|姓名|地址|联系方式|聯絡方式|이름|성함|주소|연락처"
    r"|昵称|暱稱|用户名|ニックネーム|닉네임|^(评论[人者]|評論[人者]|作者|投稿者|작성자)$"
    r"|^(reviewer|customer|guest|respondent|auteur|autore?|verfasser|автор)$"
    r"|ชื่อ|ที่อยู่|(^| )(नाम|पता)( |$)"
)
_OPEN_QUESTION = re.compile(
    r"\b(why|reasons?|improve\w*|better|change|suggest\w*|tell|describe|anything|(dis)?like"
    r"|pourquoi|améliorer|warum|verbessern|por qué|mejorar)\b"
)
_REPLY_HEADER = re.compile(
    r"\brepl(y|ies)\b|\b(owner|developer|dev|business|company|management|host|seller|merchant"
    r"|hotel)s? (response|answer|comment)|response (from|by|of)\b"
    r"|(réponse|respuesta|resposta|risposta|antwort|ответ)\b.* (entreprise|empresa"
    r"|azienda|unternehm|propri[eé]t|propiet|inhaber|vend|verkäufer|h[oô]tel|loja|продав"
    r"|компан)|回复|返信"
)
_REPLY_CELL = re.compile(
    r"(dear|hi|hello|bonjour|hola|hallo|sehr geehrte|gentile|olá|здравствуйте)"
    r"\b[^.!?]{0,40}[,!]"
    r"|(many )?thanks?( you)?( so much| very much| kindly)?( \w+,?)?"
    r" for (your|the|writing|taking|sharing)"
    r"|we('re| are) (so |very )?(sorry|glad|happy|pleased|delighted)|we apologi"
    r"|merci (beaucoup )?(pour|de) votre|vielen dank für ihr"
    r"|(muchas )?gracias por (su|tu)",
    re.IGNORECASE,
)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NO_WORDS = re.compile(r"\S+@\S+|https?://\S+|\s*[\[{][\"'{].*|Mozilla/.*", re.DOTALL)


def header_words(header: str) -> str:
    """Returns "review text" for "reviewText", "Review_Text" and "review.text"."""
    spaced = _CAMEL_CASE.sub(" ", header[:300])
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def asks_personal_details(question: str) -> bool:
    """Tells whether a header or a question asks for a name, an address or a contact."""
    spaced = _CAMEL_CASE.sub(" ", question[:1000])
    return bool(_PERSONAL.search(" ".join(words_of(spaced))))


def is_reply(header: str) -> bool:
    return bool(_REPLY_HEADER.search(header_words(header)))


@dataclasses.dataclass
class _Profile:
    """Means over a column's answers: `words` in each, and the others as shares.

    `unique` answers occur once, which those from a list of choices seldom do.
    """

    words: float = 0
    distinct: float = 0
    sentences: float = 0
    names: float = 0
    replies: float = 0
    unique: float = 0
    is_template: bool = False

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "_Profile":
        texts = [x.strip()[:500] for x in cells if isinstance(x, str) and x.strip()]
        texts = [text for text in texts if not is_non_answer(text)]
        if not texts:
            return cls()
        return cls(
            np.mean([*map(_count_words, texts)]).item(),
            len(set(texts)) / len(texts),
            np.mean([text[-1] in ".!?。！？" for text in texts]).item(),
            np.mean([*map(_is_name, texts)]).item(),
            np.mean([bool(_REPLY_CELL.match(text)) for text in texts]).item(),
            [*Counter(texts).values()].count(1) / len(texts),
            _is_template(texts[:200]),
        )

    @property
    def is_prose(self) -> bool:
        is_wordy = self.words >= 3 or (self.words >= 1.5 and self.sentences >= 0.5)
        return is_wordy and self.distinct >= 0.5 and self.may_be_written

    @property
    def may_be_written(self) -> bool:
        return self.names < 0.6 and not self.is_template


def _is_template(texts: Sequence[str]) -> bool:
    """Finds fixed words round figures, as in "12 people found this helpful"."""
    cells = [re.findall(r"\w+", re.sub(r"\d+", "0", text.lower())) for text in texts]
    counts = Counter(word for cell in cells for word in set(cell))
    fixed = {word for word, count in counts.items() if count >= 0.6 * len(cells)}
    words = [word for cell in cells for word in cell]
    share = sum(word in fixed for word in words) / max(len(words), 1)
    return len(cells) > 2 and "0" in fixed and share >= 0.6


def _count_words(text: str) -> float:
    if is_figure(text) or _NO_WORDS.fullmatch(text):
        return 0
    spaced = sum(any(map(str.isalpha, word)) for word in text.split())
    return max(spaced, len(_UNSPACED.findall(text)) / 2, not text.isascii())


def _is_name(text: str) -> bool:
    """Tells "Swiss Senator Lounge - Zurich" from a sentence."""
    words = [word for word in text.split() if word[0].isalpha()]
    capitals = sum(word[0].isupper() for word in words)
    return len(words) > 1 and capitals >= 0.7 * len(words) and text[-1] not in ".!?"


def _is_label(header: str) -> bool:
    """Tells a few words, or the path to a nested value, from a question."""
    is_path = "." in header and " " not in header
    return is_path or len(header_words(header).split()) <= 4


def _rules_out(header: str) -> bool:
    """Tells whether a header names personal details, replies, ids or the like."""
    is_aside = _BESIDE.search(header_words(header)) or is_reply(header)
    return asks_personal_details(header) or bool(is_aside and _is_label(header))


def text_columns(
    table: Table, wordings: Mapping[str, Any] | None = None
) -> tuple[list[str], list[str]]:
    """Returns the columns of reviews in the table's order, and the other prose.

    Args:
        table: Each column's cells.
        wordings: Each column's question, where a survey has it in a second header.
    """
    profiles = {name: _Profile.of(cells) for name, cells in table.items()}
    wordings = wordings or {}
    ruled_out = {
        x for x in table if _rules_out(x) or _rules_out(cell_text(wordings.get(x)))
    }
    bodies, titles, passed = [], [], []
    for name, profile in profiles.items():
        words = header_words(name)
        is_label = _is_label(name)
        is_aside = name in ruled_out or (is_label and _SECOND_CHOICE.search(words))
        is_hinted = _BODY.search(words) and profile.distinct >= 0.3
        is_open = not is_label and _OPEN_QUESTION.search(words) and profile.words >= 1.5
        if is_aside or profile.replies >= 0.4:
            passed += [name] if profile.is_prose else []
        elif is_label and _TITLE.search(words):
            if profile.words >= 1 and profile.names < 0.75 and profile.distinct >= 0.3:
                titles.append(name)
        elif (
            profile.is_prose
            or (_BODY.fullmatch(words) and profile.words > 0)
            or (is_hinted and profile.words >= 1.5 and not profile.is_template)
            or (is_open and profile.unique >= 0.1 and profile.may_be_written)
        ):
            bodies.append(name)
        elif is_open:
            passed.append(name)
    if not bodies + titles:
        allowed = {x: profiles[x] for x in table if x not in ruled_out}
        bodies = _last_resort(allowed, passed)
    chosen: list[str] = []
    for name in sorted(bodies + titles, key=lambda x: (x in titles, -profiles[x].words)):
        if not any(_repeats(table[name], table[other]) for other in chosen):
            chosen.append(name)
    return [x for x in table if x in chosen], [x for x in passed if x not in chosen]


def _last_resort(profiles: Mapping[str, _Profile], passed: Sequence[str]) -> list[str]:
    """Returns the best of the poor columns, if any, but none of names or replies.

    One that is headed as the reviews is preferred to stray words, even if it is empty.
    """
    headed = []
    worded = []
    for name, profile in profiles.items():
        is_written = profile.names < 0.6 and profile.replies < 0.4
        is_hinted = is_written and _BODY.fullmatch(header_words(name))
        if is_hinted or header_key(name) in ROLE_HEADERS["text"]:
            headed.append(name)
        if is_written and profile.words >= 2:
            worded.append(name)
    prose = [name for name in worded if name in passed]
    candidates = prose or headed or worded
    return sorted(candidates, key=lambda name: -profiles[name].words)[:1]


def _repeats(cells: Sequence[Any], others: Sequence[Any]) -> bool:
    """Tells whether a column is an excerpt or a cleaned copy of another."""
    pairs = [(a, b) for a, b in zip(cells, others, strict=True) if a and b][:200]
    within = sum(
        {*words_of(str(a))[:-1]} <= {*words_of(str(b))} and " " in str(a)
        for a, b in pairs
    )
    return len(pairs) >= 3 and within >= 0.8 * len(pairs)


def main_text(table: Table) -> list[str]:
    """Returns the columns of reviews, the one with the most text first."""
    return sorted(
        text_columns(table)[0], key=lambda x: -sum(len(str(c or "")) for c in table[x])
    )
