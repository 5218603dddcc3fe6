"""Reads the XML of SemEval 2014 (`aspectTerm`) and 2015 or 2016 (`Opinion`)."""

from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from keras_cabsa.src.data.datasets.labels import CONFLICT
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError

_ROLES = {
    "term": "aspect",
    "target": "aspect",
    "from": "start",
    "to": "end",
    "polarity": "label",
}


def read_semeval(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    choices.made["format"] = "SemEval XML"
    parser = create_parser()
    sentences = _Sentences(parser, choices)
    parser.setContentHandler(sentences)
    try:
        for line in lines:
            if sentences.started or line.strip():
                parser.feed(line if sentences.started else line.lstrip())
                sentences.started = True
            else:
                sentences.blank_lines += 1
            yield from sentences.records
            sentences.records.clear()
        parser.close()
    except SAXParseException as error:
        cause = error.getMessage()
        raise DataError(f"{sentences.place}: the XML is broken ({cause}).") from None
    except DefusedXmlException:
        raise DataError(f"{sentences.place}: XML entities are refused.") from None
    yield from sentences.records


class _Sentences(ContentHandler):
    def __init__(self, parser: Any, choices: Choices) -> None:
        super().__init__()
        self.parser, self.choices = parser, choices
        self.started, self.blank_lines = False, 0
        self.records: list[Record] = []
        self.text: list[str] = []
        self.in_text = False
        self.terms: list[Record] = []
        self.opinions: list[Record] = []

    @property
    def place(self) -> str:
        return (
            f"{self.choices.name}, line {self.parser.getLineNumber() + self.blank_lines}"
        )

    def startElement(self, name: str, attrs: Any) -> None:
        self.in_text = name == "text"
        self.choices.has_categories |= "category" in attrs
        if self.choices.categories:
            if "category" in attrs:
                fields = {"aspect": attrs["category"]}
                fields |= {"label": attrs["polarity"]} if "polarity" in attrs else {}
                self.opinions.append(Record(self.place, fields))
        elif name in ("aspectTerm", "Opinion"):
            fields = {role: attrs[key] for key, role in _ROLES.items() if key in attrs}
            group = self.terms if name == "aspectTerm" else self.opinions
            group.append(Record(self.place, fields))

    def characters(self, content: str) -> None:
        if self.in_text:
            self.text.append(content)

    def endElement(self, name: str) -> None:
        self.in_text = False
        if name not in ("sentence", "Review"):
            return
        _merge_opinions(self.opinions, by_span=not self.choices.categories)
        records = self.terms + self.opinions
        if name == "sentence" and not records:
            records = [Record(self.place, dropped="no aspect")]
        for record in records:
            record.fields["text"] = "".join(self.text)
        self.records += records
        self.text, self.terms, self.opinions = [], [], []


def _merge_opinions(opinions: list[Record], *, by_span: bool) -> None:
    """Keeps one opinion a span or a category: the format repeats each for the other."""
    keys = ("start", "end") if by_span else ("aspect",)
    first: dict[tuple[str | None, ...], Record] = {}
    for opinion in opinions:
        fields = opinion.fields
        if fields.get("aspect", "NULL") == "NULL":
            opinion.dropped = "NULL aspect"
            continue
        kept = first.setdefault(tuple(map(fields.get, keys)), opinion)
        if kept is not opinion:
            opinion.dropped = "repeated span" if by_span else "repeated category"
            if kept.fields.get("label") != fields.get("label"):
                kept.fields["label"] = CONFLICT
