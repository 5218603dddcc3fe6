"""Reads CSV and its relatives, a row at a time."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from keras_cabsa.datasets.columns import Header, Named, find_header
from keras_cabsa.datasets.records import Record

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50

Rows = Iterator[tuple[int, list[str] | str]]


def read_delimited(lines: Iterator[str], name: str, named: Named) -> Iterator[Record]:
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    _, separator, at = sniff(head, named)
    headers = _split_line(head[at], separator)
    header = Header(headers, named, f"{name}, line {at + 1}")
    for line, cells in _rows(chain(head[at + 1 :], lines), separator, at + 2):
        place = f"{name}, line {line}"
        if isinstance(cells, str):
            yield Record(place, problem=cells)
        elif not any(cell.strip() for cell in cells):
            continue
        elif len(cells) == 1 < len(header.roles):
            yield Record(place, problem=f"the row has no {separator!r} between cells")
        else:
            yield header.record(cells, place)


def sniff(head: list[str], named: Named) -> tuple[int, str, int]:
    """Returns the number of known headers, the separator and the header's index."""
    candidates = []
    for separator in SEPARATORS:
        score, at = find_header((_split_line(line, separator) for line in head), named)
        candidates.append((score, separator, at))
    return max(candidates, key=lambda each: (each[0], head[each[2]].count(each[1])))


def _split_line(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _rows(lines: Iterable[str], separator: str, line: int) -> Rows:
    """Yields each row's first line, and its cells or what is wrong with it.

    A stray quote spoils its own line only: the lines that it swallowed are read
    again.
    """
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while text := (again.popleft() if again else next(source, "")):
            taken.append(text)
            yield text

    while True:
        taken.clear()
        reader = csv.reader(
            feed(), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            if separator == "\t":  # Typed tab-separated text has no quoting.
                yield line, taken[0].rstrip("\r\n").split("\t")
            elif len(taken[0]) > csv.field_size_limit():
                yield line, f"a cell is too long ({error})"
            else:
                yield line, 'a quote is not closed, or not doubled ("") inside a cell'
        line += len(taken)
