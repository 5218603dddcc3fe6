"""A codebook's problems and topics, and the form in which it is stored."""

import dataclasses
from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 1
OTHER = "other"
OVERALL = "overall"
PROBLEM_KINDS = ("complaint", "request")
MAX_NAME_LENGTH = 200


@dataclasses.dataclass
class Problem:
    """One thing that reviews complain of, or ask for.

    Attributes:
        topic: None until a report gives it the topic of most of its findings.
        examples: Wordings or plain phrases that always go to it.
        filed: The wordings that earlier reports filed under it. They stay, unless an
            example that is not yet among its own entry's `filed` is more like them.
    """

    name: str
    kind: str = "complaint"
    topic: str | None = None
    examples: list[str] = dataclasses.field(default_factory=list)
    filed: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Topic:
    """A subject of findings of any kind.

    Attributes:
        examples: Words that always belong to it, or the wordings of single findings.
        filed: The aspects and opinions that earlier reports filed under it.
    """

    name: str
    examples: list[str] = dataclasses.field(default_factory=list)
    filed: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Codebook:
    """The only thing that decides a finding's problem and topic.

    Attributes:
        no_problem: Holds the complaints and requests that belong to no problem.
        adds_topics: Whether what fits no topic may form new ones, or goes to `other`.
    """

    problems: list[Problem] = dataclasses.field(default_factory=list)
    topics: list[Topic] = dataclasses.field(default_factory=list)
    no_problem: Problem = dataclasses.field(default_factory=lambda: Problem(""))
    adds_topics: bool = True

    def get_or_add_problem(self, name: str, kind: str = "complaint") -> Problem:
        """Returns the problem of this name in any case, and adds it if there is none."""
        for problem in self.problems:
            if problem.name.casefold() != name.casefold():
                continue
            if problem.kind != kind:
                raise ValueError(f"{name!r} names both a complaint and a request")
            return problem
        self.problems.append(Problem(name, kind))
        return self.problems[-1]

    def get_or_add_topic(self, name: str) -> Topic:
        """Returns the topic of this name in any case, and adds it if there is none."""
        if name.casefold() in (OTHER, OVERALL):
            name = name.casefold()
        for topic in self.topics:
            if topic.name.casefold() == name.casefold():
                return topic
        self.topics.append(Topic(name))
        return self.topics[-1]

    def forget_example(self, example: str) -> None:
        entries: list[Problem | Topic] = [*self.problems, self.no_problem, *self.topics]
        for entry in entries:
            entry.examples = [each for each in entry.examples if each != example]

    def to_dict(self) -> dict[str, Any]:
        problems = [
            {
                "name": problem.name,
                "kind": problem.kind,
                "topic": problem.topic,
                "examples": list(problem.examples),
                "filed": list(problem.filed),
            }
            for problem in self.problems
        ]
        return {
            "codebook_format": FORMAT_VERSION,
            "problems": problems,
            "no_problem": {
                "examples": list(self.no_problem.examples),
                "filed": list(self.no_problem.filed),
            },
            "topics": [dataclasses.asdict(topic) for topic in self.topics],
            "adds_topics": self.adds_topics,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Codebook":
        """Reads what `to_dict` gave, or a part of it. Entries of one name are merged."""
        version = stored.get("codebook_format", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise ValueError(
                f"this codebook is in format {version!r}, and this release reads format "
                f"{FORMAT_VERSION}. If a later release saved it, upgrade"
            )
        known_keys = cls().to_dict().keys()
        _check_keys(stored, "a codebook", *known_keys)
        # Someone who lists topics wants just those, unless they say otherwise.
        codebook = cls(adds_topics=stored.get("adds_topics", not stored.get("topics")))
        if not isinstance(codebook.adds_topics, bool):
            raise ValueError("`adds_topics` must be true or false")
        for entry in _entries(stored, "topics"):
            _check_keys(entry, "a topic", "name", "examples", "filed")
            _add_phrases(
                codebook.get_or_add_topic(checked_name(entry.get("name"))), entry
            )
        for entry in _entries(stored, "problems"):
            _check_keys(entry, "a problem", "name", "kind", "topic", "examples", "filed")
            kind = entry.get("kind") or "complaint"
            if kind not in PROBLEM_KINDS:
                raise ValueError(f"a `kind` must be complaint or request, got {kind!r}")
            problem = codebook.get_or_add_problem(checked_name(entry.get("name")), kind)
            if entry.get("topic") and not problem.topic:
                problem.topic = codebook.get_or_add_topic(
                    checked_name(entry["topic"])
                ).name
            _add_phrases(problem, entry)
        no_problem = stored.get("no_problem", {})
        _check_keys(no_problem, "`no_problem`", "examples", "filed")
        _add_phrases(codebook.no_problem, no_problem)
        return codebook


def checked_name(name: Any) -> str:
    """Returns a name on one line, or raises if it is not a short text."""
    if not (isinstance(name, str) and 0 < len(name.strip()) <= MAX_NAME_LENGTH):
        raise ValueError(
            f"a name must be a text of 1 to {MAX_NAME_LENGTH} characters, got "
            f"{name!r:.60}"
        )
    return " ".join(name.split())


def _entries(stored: Mapping[str, Any], key: str) -> list[Any]:
    entries = stored.get(key) or []
    if not isinstance(entries, list | tuple):
        raise ValueError(f"`{key}` must be a list, got {entries!r:.60}")
    return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]


def _check_keys(entry: Any, what: str, *keys: str) -> None:
    if not isinstance(entry, Mapping) or not set(entry) <= set(keys):
        raise ValueError(f"{what} may hold {', '.join(keys)}, got {entry!r:.100}")


def _add_phrases(entry: Problem | Topic, stored: Mapping[str, Any]) -> None:
    for key, own in (("examples", entry.examples), ("filed", entry.filed)):
        phrases = stored.get(key) or []
        is_list = isinstance(phrases, list | tuple)
        if not is_list or not all(isinstance(phrase, str) for phrase in phrases):
            raise ValueError(f"`{key}` must be a list of texts, got {phrases!r:.60}")
        own.extend(phrase for phrase in phrases if phrase.strip())
