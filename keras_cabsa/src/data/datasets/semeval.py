"""Reads the XML of SemEval 2014 (`aspectTerm`) and 2015 or 2016 (`Opinion`)."""

from collections.abc import Iterable, Iterator
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from keras_cabsa.src.data.datasets.records import Omission, Record
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError

_ATTRIBUTE_ROLES = {
    "term": "aspect",
    "target": "aspect",
    "from": "start",
    "to": "end",
    "polarity": "label",
}


def read_semeval(lines: Iterable[str], choices: Choices) -> Iterator[Record]:
    """Yields a record for each aspect, and one for each sentence that has none."""
    parser = create_parser()
    handler = _SentenceHandler(parser, choices)
    parser.setContentHandler(handler)
    has_started = False
    try:
        for line in lines:
            # The parser allows nothing before the declaration, not even spaces.
            if has_started:
                parser.feed(line)
            elif line.strip():
                parser.feed(line.lstrip())
                has_started = True
            else:
                handler.skipped_lines += 1
            yield from handler.records
            handler.records.clear()
        parser.close()
    except SAXParseException as error:
        cause = error.getMessage()
        raise DataError(f"{handler.place}: the XML is broken ({cause}).") from None
    except DefusedXmlException:
        raise DataError(f"{handler.place}: XML entities are refused.") from None
    yield from handler.records


class _SentenceHandler(ContentHandler):
    """Gathers a sentence's text and marks, and adds them to `records` at its end."""

    def __init__(self, locator: Locator, choices: Choices) -> None:
        super().__init__()
        self.locator = locator
        self.choices = choices
        self.skipped_lines = 0
        self.records: list[Record] = []
        self.in_text = False
        self._start_sentence()

    def _start_sentence(self) -> None:
        self.text_parts: list[str] = []
        self.terms: list[Record] = []
        self.opinions: list[Record] = []

    @property
    def place(self) -> str:
        line = (self.locator.getLineNumber() or 0) + self.skipped_lines
        return f"{self.choices.name}, line {line}"

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self.in_text = name == "text"
        if "category" in attrs:
            self.choices.has_categories = True
        if self.choices.categories:
            if "category" in attrs:
                roles = {"category": "aspect", "polarity": "label"}
                self.opinions.append(self._record(attrs, roles))
        elif name == "aspectTerm":
            self.terms.append(self._record(attrs, _ATTRIBUTE_ROLES))
        elif name == "Opinion":
            self.opinions.append(self._record(attrs, _ATTRIBUTE_ROLES))

    def _record(self, attrs: AttributesImpl, roles: dict[str, str]) -> Record:
        fields = {role: attrs[key] for key, role in roles.items() if key in attrs}
        return Record(self.place, fields)

    def characters(self, content: str) -> None:
        if self.in_text:
            self.text_parts.append(content)

    def endElement(self, name: str) -> None:
        self.in_text = False
        if name not in ("sentence", "Review"):
            return
        _drop_repeats(self.opinions, by_category=self.choices.categories)
        records = self.terms + self.opinions
        if name == "sentence" and not records:
            records = [Record(self.place, dropped=Omission.NO_ASPECT)]
        for record in records:
            record.fields["text"] = "".join(self.text_parts)
        self.records += records
        self._start_sentence()


def _drop_repeats(opinions: list[Record], *, by_category: bool) -> None:
    """Keeps one opinion a span or a category: the format repeats each for the other."""
    roles = ("aspect",) if by_category else ("start", "end")
    reason = Omission.REPEATED_CATEGORY if by_category else Omission.REPEATED_SPAN
    first_by_key: dict[tuple[str | None, ...], Record] = {}
    for opinion in opinions:
        if opinion.fields.get("aspect", "NULL") == "NULL":
            opinion.dropped = Omission.NULL_ASPECT
            continue
        key = tuple(opinion.fields.get(role) for role in roles)
        first = first_by_key.setdefault(key, opinion)
        if first is not opinion:
            opinion.drop_as_repeat(first, reason)
