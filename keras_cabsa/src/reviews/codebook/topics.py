"""Files findings under a codebook's topics, and finds more among the aspects left over.

The thresholds were tuned on SemEval-2014's restaurant training file, by
`benchmarks/topics.py`. Lower ones score no better, and let unrelated words in.
"""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.cluster import hierarchy
from sklearn.preprocessing import normalize

from keras_cabsa.src.reviews.codebook.entries import OTHER, OVERALL, Codebook, Topic
from keras_cabsa.src.reviews.codebook.glossary import Meaning, glossary, with_glossary
from keras_cabsa.src.reviews.codebook.phrases import (
    MARK,
    Phrases,
    holds,
    plain,
    without_emphasis,
    word_key,
)

MAX_TOPICS = 50
# The least likeness for an aspect with opinion words, for one without, and for opinion
# words alone.
_JUDGED = 0.45
_MENTIONED = 0.6
_IMPLICIT = 0.62
# The least for an aspect that another of the glossary's topics suits better. "Battery"
# is like "charge", but it is no matter of price.
_ELSEWHERE = 0.7
# Later examples only match exactly, since rare ones would attract the wrong findings.
_DESCRIBING = 6
# The fit of a phrase that holds a topic's example, and of one that is the example.
_CONTAINS = 0.8
_EQUALS = 2.0
_MANY_ASPECTS = 500
_CLUSTERED = 1500
_DISTANCE = 0.5
# Among found topics, only this one's verdicts take a finding from the aspect it names.
_OVERRIDING = "price"


def file_topics(
    codebook: Codebook, phrases: Phrases, problems: pd.Series
) -> pd.DataFrame:
    """Returns each finding's `topic`, its `fit`, and the `cue` that decided.

    The codebook gains the topics that were found, and a topic for each of its problems.
    """
    filed = {key: topic.name for topic in codebook.topics for key in topic.filed}
    if "category" in phrases.findings:
        table = _by_categories(phrases.findings.category, filed)
    else:
        table = _by_words(codebook, phrases, filed)
    for (name, key), _ in Counter(zip(table.topic, table.key, strict=True)).most_common():
        if key and key not in filed:
            topic = codebook.get_or_add_topic(name)
            topic.filed.append(key)
            filed[key] = topic.name
    # One key has one topic, so that the codebook gives this report again.
    _recall(table, phrases, filed)
    _follow_problems(codebook, phrases, table, problems)
    moved = {x: topic.name for topic in codebook.topics for x in topic.examples}
    is_moved = np.array([wording in moved for wording in phrases.wordings], bool)
    table.loc[is_moved, "topic"] = [moved[x] for x in phrases.wordings[is_moved]]
    return table[["topic", "fit", "cue"]]


def _by_categories(categories: pd.Series, filed: dict[str, str]) -> pd.DataFrame:
    """Takes a model's own categories as topics, under any names that they were given."""
    topics = [filed.get(category, category) for category in categories]
    columns = {"topic": topics, "cue": categories, "key": categories}
    return pd.DataFrame(columns, dtype=object).assign(fit=1.0, is_example=True)


def _by_words(
    codebook: Codebook, phrases: Phrases, filed: dict[str, str]
) -> pd.DataFrame:
    meanings = [_meaning_of(topic, codebook) for topic in codebook.topics]
    table = _assign(phrases, meanings, are_named=not codebook.adds_topics)
    _recall(table, phrases, filed)
    if codebook.adds_topics:
        is_left = (table.topic == OTHER) & ~table.key.isin(filed)
        found = _find(phrases, is_left.to_numpy(), codebook)
        if found:
            among_found = _assign(phrases, found, are_named=False)
            table[is_left] = among_found.assign(is_example=False)[is_left]
    return table


def _words_of(topic: Topic) -> tuple[str, ...]:
    return tuple(example for example in topic.examples if MARK not in example)


def _meaning_of(topic: Topic, codebook: Codebook) -> Meaning:
    if topic.name in (OTHER, OVERALL):
        return Meaning(topic.name, _words_of(topic))
    things = tuple(topic.filed[:_DESCRIBING]) if codebook.adds_topics else ()
    meaning = with_glossary(Meaning(topic.name, _words_of(topic), things))
    return _weakened(meaning) if codebook.adds_topics else meaning


def _recall(table: pd.DataFrame, phrases: Phrases, filed: dict[str, str]) -> None:
    """Gives findings their earlier topics, unless an example now names them."""
    for keys in (table.key.to_numpy(copy=True), phrases.sayings):
        is_known = np.array([key in filed for key in keys], bool) & ~table.is_example
        table.loc[is_known, "topic"] = [filed[key] for key in keys[is_known]]
        table.loc[is_known, "key"] = keys[is_known]


def _follow_problems(
    codebook: Codebook, phrases: Phrases, table: pd.DataFrame, problems: pd.Series
) -> None:
    """Puts a problem's findings under its topic, which is first that of most of them."""
    for name, members in sorted(problems.groupby(problems).indices.items()):
        problem = next(each for each in codebook.problems if each.name == name)
        if problem.topic is None:
            topics = table.topic[members].replace(OVERALL, OTHER)
            ((topic, _),) = Counter(topics).most_common(1)
            if topic == OTHER and codebook.adds_topics:
                topic = _commonest_word(phrases, members)
            problem.topic = codebook.get_or_add_topic(topic).name
            if not codebook.adds_topics:
                _keep_own_topics(codebook, phrases, table, members[topics != topic])
        follows = members[~table.is_example[members].to_numpy()]
        table.loc[follows, "topic"] = problem.topic


def _keep_own_topics(
    codebook: Codebook, phrases: Phrases, table: pd.DataFrame, strays: np.ndarray
) -> None:
    """Makes each finding that names a thing an example of the topic it has."""
    for index in strays[phrases.subjects[strays] != ""]:
        examples = codebook.get_or_add_topic(table.topic[index]).examples
        if not any(phrases.wordings[index] in x.examples for x in codebook.topics):
            examples.append(phrases.wordings[index])


def _commonest_word(phrases: Phrases, members: np.ndarray) -> str:
    """Returns a topic for complaints such as "crowded", if they share a word."""
    members = phrases.naming(members)
    subjects = phrases.subjects[members]
    words = subjects if (subjects != "").mean() > 0.5 else phrases.opinions[members]
    counts = Counter(without_emphasis(word) for word in words if word)
    return next((word for word, count in counts.most_common(1) if count > 1), OTHER)


def _likeness(
    phrases: Phrases,
    words: np.ndarray,
    meanings: Sequence[Meaning],
    *,
    with_hints: bool = False,
) -> np.ndarray:
    """Returns `(words, meanings)`: the cosine to each topic's nearest phrase.

    A phrase that holds a topic's example scores higher, and one that is it, highest.
    """
    index, distinct = pd.factorize(words)
    scores = np.zeros((len(distinct), len(meanings)), "float32")
    if not len(distinct):
        return scores
    vectors = phrases.vectors(distinct)
    keys = pd.Index(list(map(word_key, distinct)))
    texts = pa.array(distinct, pa.string())
    for column, meaning in enumerate(meanings):
        own = _own_words(meaning)
        described = [*own[: 1 + _DESCRIBING], *meaning.things]
        if with_hints:
            described += meaning.hints + meaning.verdicts
        if not described:
            continue
        best = (vectors @ phrases.vectors(map(plain, described)).T).max(axis=1).clip(0)
        nearer = (best + _CONTAINS) / 2
        scores[:, column] = np.where(holds(texts, own), np.maximum(best, nearer), best)
        scores[keys.isin(list(map(word_key, own))), column] = _EQUALS
    return scores[index]


def _own_words(meaning: Meaning) -> list[str]:
    if meaning.name in (OTHER, OVERALL):
        return list(meaning.examples)
    return [meaning.name, *meaning.examples]


def _assign(
    phrases: Phrases, meanings: Sequence[Meaning], *, are_named: bool
) -> pd.DataFrame:
    """Puts each finding under the topic whose phrases are most like its own.

    Topics that `are_named` by a user may leave out much of what the reviews speak of.
    A finding's `key` is what all that are filed alike have in common.
    """
    other = next((x for x in meanings if x.name == OTHER), Meaning(OTHER))
    meanings = [other, *(x for x in meanings if x.name != OTHER)]
    has_aspect = phrases.aspects != ""
    is_judged = phrases.opinions != ""
    scores = np.zeros((len(has_aspect), len(meanings)), "float32")
    aspects = phrases.aspects[has_aspect]
    of_aspects = _likeness(phrases, aspects, meanings)
    if are_named:
        of_aspects = _without_strays(phrases, aspects, meanings, of_aspects)
    scores[has_aspect] = of_aspects
    # A word for the whole, such as "place", counts only where it is a topic's own.
    by_opinion = (phrases.subjects == "") & (scores.max(axis=1) < _EQUALS)
    scores[by_opinion] = 0
    judging = by_opinion & is_judged & ~phrases.is_overall
    opinions = phrases.opinions[judging]
    scores[judging] = _likeness(phrases, opinions, meanings, with_hints=True)
    floor = np.where(by_opinion, _IMPLICIT, np.where(is_judged, _JUDGED, _MENTIONED))
    scores[:, 0] = np.maximum(scores[:, 0], floor)
    keys = np.where(by_opinion, phrases.opinions, phrases.aspects)
    is_doubtful = scores.max(axis=1) < _CONTAINS
    index, distinct = pd.factorize(phrases.opinions)
    texts = pa.array(distinct, pa.string())
    for column, meaning in enumerate(meanings[1:], start=1):
        decides = holds(texts, meaning.verdicts)[index]
        decides |= is_doubtful & holds(texts, _own_words(meaning))[index]
        scores[decides, column] = 2 * _EQUALS
        keys[decides] = phrases.sayings[decides]
        by_opinion |= decides
    names = np.array([meaning.name for meaning in meanings], object)
    topics = names[scores.argmax(axis=1)]
    topics[phrases.is_overall & (topics == OTHER)] = OVERALL
    cues = np.where(by_opinion, phrases.opinions, phrases.aspects)
    examples = {
        (meaning.name, word_key(word))
        for meaning in meanings
        for word in (_own_words(meaning) if are_named else meaning.examples)
    }
    pairs = zip(topics, map(word_key, cues), strict=True)
    table = pd.DataFrame({"topic": topics, "cue": cues, "key": keys}, dtype=object)
    table["fit"] = scores.max(axis=1).astype(float)
    table["is_example"] = np.array([pair in examples for pair in pairs], bool)
    return table


def _without_strays(
    phrases: Phrases, aspects: np.ndarray, meanings: Sequence[Meaning], scores: np.ndarray
) -> np.ndarray:
    """Keeps an aspect out of a known topic if one that was not named suits it better."""
    covered = {thing for meaning in meanings for thing in meaning.things} | {OTHER}
    rivals = [known for known in glossary() if known.name not in covered]
    best = _likeness(phrases, aspects, rivals).max(axis=1, keepdims=True, initial=0)
    is_stray = scores < np.minimum(best, _ELSEWHERE)
    for column, meaning in enumerate(meanings):
        is_stray[:, column] &= bool(meaning.things) & ~holds(aspects, meaning.things)
    return np.where(is_stray, 0, scores)


def _find(phrases: Phrases, is_left: np.ndarray, codebook: Codebook) -> list[Meaning]:
    """Returns topics in the reviewers' words, those that most reviews mention first."""
    rows = phrases.findings.row.to_numpy()
    subjects = pd.Index(np.where(is_left, phrases.subjects, ""))
    reviews: dict[Meaning, set[int]] = defaultdict(set)
    for words in _clusters(phrases, is_left):
        meaning = with_glossary(Meaning(_head(words[0])))
        meaning = dataclasses.replace(meaning, name=words[0], examples=tuple(words[1:]))
        reviews[meaning].update(rows[subjects.isin(words)])
    for known in glossary():
        is_given = holds(phrases.opinions, known.verdicts) & is_left
        is_given &= (phrases.subjects == "") | (known.name == _OVERRIDING)
        if is_given.any():
            same = (x for x in reviews if set(x.verdicts) >= set(known.verdicts))
            reviews[next(same, None) or _named(known, phrases)].update(rows[is_given])
    least = 2 if len(set(rows)) >= 30 else 1
    ranked = sorted(reviews, key=lambda meaning: -len(reviews[meaning]))
    ranked = [meaning for meaning in ranked if len(reviews[meaning]) >= least]
    # A full codebook still has room for what matters in new reviews.
    room = max(MAX_TOPICS - len(codebook.topics), 5)
    return list(map(_weakened, ranked[:room]))


def _clusters(phrases: Phrases, is_left: np.ndarray) -> Iterator[list[str]]:
    """Yields each cluster's aspects, the commonest first."""
    is_judged = (phrases.opinions != "") | (
        phrases.findings.label != "neutral"
    ).to_numpy()
    counted = is_left & is_judged & (phrases.subjects != "")
    pairs = zip(phrases.findings.row[counted], phrases.subjects[counted], strict=True)
    counts = Counter(aspect for _, aspect in dict.fromkeys(pairs))
    spellings = defaultdict(list)
    for aspect, _ in counts.most_common():
        spellings[word_key(aspect)].append(aspect)
    groups = sorted(spellings.values(), key=lambda each: -sum(counts[x] for x in each))
    groups = groups[:_CLUSTERED]
    if len(groups) < 2:
        yield from groups
        return
    aspects = [each[0] for each in groups]
    vectors = normalize(phrases.vectors(aspects) + phrases.vectors(map(_head, aspects)))
    distances = (1 - vectors @ vectors.T).clip(0)[np.triu_indices(len(vectors), 1)]
    tree = hierarchy.linkage(distances, "average")
    labels = hierarchy.fcluster(tree, _DISTANCE, "distance")
    usual = set(phrases.subjects[phrases.may_name])
    for label in dict.fromkeys(labels):
        words = [x for index in np.flatnonzero(labels == label) for x in groups[index]]
        words.sort(key=lambda word: word not in usual)
        # Among many aspects, a name that only one reviewer uses would head a mixed bag.
        if counts[words[0]] > 1 or len(groups) < _MANY_ASPECTS:
            yield words


def _head(aspect: str) -> str:
    """Returns the glossary's topic that an aspect, or its last word, is a name of."""
    for key in map(word_key, (aspect, aspect.split()[-1])):
        for known in glossary():
            if known.name != OTHER and key in map(word_key, _own_words(known)):
                return known.name
    return aspect


def _named(known: Meaning, phrases: Phrases) -> Meaning:
    """Takes the glossary's name if a reviewer wrote it, or else the commonest verdict."""
    name = known.name
    if not holds(phrases.findings.sentence.map(str.lower), [name]).any():
        name = max(known.verdicts, key=lambda word: holds(phrases.opinions, [word]).sum())
    return Meaning(name, (), tuple(_own_words(known)), known.hints, known.verdicts)


def _weakened(meaning: Meaning) -> Meaning:
    """Leaves "a dirty room" with the room, where nobody asked about cleanliness."""
    if set(meaning.verdicts) >= set(with_glossary(Meaning(_OVERRIDING)).verdicts):
        return meaning
    hints = meaning.hints + meaning.verdicts
    return dataclasses.replace(meaning, hints=hints, verdicts=())
