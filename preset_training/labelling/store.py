"""Checks a batch's answers, and stores them as offsets under a hash of each text.

    python preset_training/labelling/store.py build/labelling/first-00.answers

With no argument, it prints how well the second labelling agrees with the first.
"""

import json
import sys
from pathlib import Path

from notation import findings_in
from sklearn.metrics import cohen_kappa_score
from sources import answers_of

LABELS = Path(__file__).with_name("labels")


def store(path):
    places = json.loads(path.with_suffix(".json").read_bytes())
    lines = filter(None, path.read_text("utf-8").splitlines())
    answers = dict(line.partition(" ")[::2] for line in lines)
    texts = {name: answers_of(name) for name in {place["file"] for place in places}}
    records, problems = [], []
    for number, place in enumerate(places, 1):
        start, end = place["span"]
        sentence = texts[place["file"]][place["text"]].text[start:end]
        answer = answers.get(str(number), "")
        if answer.strip() == "skip":
            continue
        try:
            records.append(place | {"findings": findings_in(sentence, answer)})
        except ValueError as error:
            problems.append(f"{number}: {error}")
    if problems:
        sys.exit("\n".join(problems))
    LABELS.mkdir(exist_ok=True)
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (LABELS / f"{path.stem}.jsonl").write_text("".join(lines), "utf-8")
    print(f"Stored {len(records)} sentences of {path.stem}.")


def stored(labelling):
    """Returns each sentence's findings: a kind, a label, and two spans within it."""
    return {
        (record["file"], record["text"], *record["span"]): record["findings"]
        for path in sorted(LABELS.glob(f"{labelling}-*.jsonl"))
        for record in map(json.loads, path.read_text("utf-8").splitlines())
    }


def print_agreement():
    first, second = stored("first"), stored("second")
    both = sorted(first.keys() & second.keys())
    print(f"{len(first):,} sentences are labelled, and {len(both)} of them twice.")
    for kind in ("complaint", "praise", "request", "mention"):
        holds = [
            [any(finding[0] == kind for finding in labels[key]) for key in both]
            for labels in (first, second)
        ]
        print(f"Kappa for whether one holds a {kind}: {cohen_kappa_score(*holds):.2f}")
    for name, column in (("aspects", 2), ("opinions", 3)):
        ours, theirs = (
            {(key, x[0], *x[column]) for key in both for x in labels[key] if x[column]}
            for labels in (first, second)
        )
        f1 = 2 * len(ours & theirs) / (len(ours) + len(theirs))
        print(f"F1 of exact {name} with their kinds: {f1:.2f}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        store(Path(name))
    if not sys.argv[1:]:
        print_agreement()
