"""Chooses the column that dates the reviews, and not a reply or a birthday."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any

from keras_cabsa.src.data.files.cells import cell_text
from keras_cabsa.src.data.files.prose import header_words
from keras_cabsa.src.reviews.reading.dates import are_relative, read_dates

_DATE = re.compile(
    r"date|time|\b(day|month|quarter|year|when|at|on|datum|fecha|data|jour|zeit|period)\b"
    r"|creat|submit|post|publish|updat|modified|reviewed|日|时间|날짜|дата"
)
_NOT_THE_REVIEWS = re.compile(
    r"birth|\bdob\b|naissance|geburt|nacimiento|\brepl|owner|developer|scrap|crawl|export"
    r"|fetch|download|extract|join|member|regist|expir|\bdue\b|version|\bid\b|phone|duration"
    r"|second|minute|spent|\bage\b|build|sign(ed)? ?up|\bsince\b|last (seen|login|played)"
)
_WRITTEN = re.compile(
    r"submit|creat|post|publi|record|review|written|timestamp|^date$|^at$"
    r"|bewert|erstellt|verfasst|\bavis\b|cr[eé]ation|reseña|opini|re[cz]ens|avalia|comment"
    r"|coment|投稿|評価|评论|评价|\brated|작성|отзыв"
)
_NEARBY = re.compile(
    r"updat|modif|edit|visit|stay|travel|flown|experience|purchas|order|\bend\b|respon|solved|closed"
    r"|arriv|depart|check ?(in|out)|deliver|reise|bestell|kauf|antwort|séjour|commande"
    r"|achat|réponse|estancia|pedido|compra|respuesta|soggiorno|宿泊|購入|购买|入住"
)
_LOOKS_LIKE_A_DATE = re.compile(
    r"(?<!\d)(19|20)\d\d(?!\d)|\d\d[./-]\d\d[./-]\d\d|\d/\d\d?/\d\d"
)


def date_columns(
    sample: Mapping[str, Sequence[Any]],
) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """Returns the columns of dates by merit, best first, and those of relative dates."""
    merits: dict[str, tuple[int, ...]] = {}
    relative = []
    for name, cells in sample.items():
        # A protobuf Timestamp, as in Google's APIs, holds a Unix time under "seconds".
        words = header_words(name.removesuffix(".seconds"))
        filled = [text for text in map(cell_text, cells) if text.strip()]
        some = [*dict.fromkeys(filled)][:: max(len(filled) // 24, 1)][:24]
        if not some or _NOT_THE_REVIEWS.search(words) or max(map(len, some)) > 80:
            continue
        is_hinted = bool(_DATE.search(words)) and len(words.split()) <= 7
        # A bare number is a date only if its header says so.
        shaped = [
            x
            for x in some
            if _LOOKS_LIKE_A_DATE.search(x) and not re.fullmatch(r"[\d.]{,7}|\d+", x)
        ]
        if not is_hinted and 2 * len(shaped) <= len(some):
            continue
        days = max((_read(some, order) for order in ("dmy", "mdy", "ymd")), key=len)
        if 2 * len(days) > len(some):
            merits[name] = (
                sorted(days)[len(days) // 2].year >= 1995,  # Or else they are birthdays.
                2 * len(filled) >= len(cells) or not _NEARBY.search(words),
                not _NEARBY.search(words),
                len(set(days)) > 1,
                bool(_WRITTEN.search(words)),
                len(filled),
            )
        elif is_hinted and are_relative(some):
            relative.append(name)
    return dict(sorted(merits.items(), key=lambda x: x[1], reverse=True)), relative


def _read(texts: Sequence[str], order: str) -> list[datetime.date]:
    return [day for day in read_dates(texts, order=order) if day]
