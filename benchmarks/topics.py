"""Scores named topics on SemEval-2014's restaurant categories, and times a report.

    python benchmarks/topics.py Restaurants_Train_v2.xml    # to tune
    python benchmarks/topics.py Restaurants_Test_Gold.xml   # to report

A pair of topic and label is right if its sentence has that category with that polarity.
The four names are all that the report is told.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

from defusedxml import ElementTree

import keras_cabsa as cabsa
from keras_cabsa.src.reviews.codebook import topics as topic_filing

NAMES = ("food", "service", "price", "ambience")


def f1(summary, truth):
    found = summary.findings[["row", "topic", "label"]].itertuples(index=False, name=None)
    found = {each for each in found if each[1] in NAMES}
    right = len(found & truth)
    return (
        f"F1 {2 * right / (len(found) + len(truth)):.3f}, precision "
        f"{right / len(found):.3f}, recall {right / len(truth):.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("xml", type=Path)
    parser.add_argument("--model", default="reviews-base")
    arguments = parser.parse_args()
    sentences = ElementTree.parse(arguments.xml).findall("sentence")
    texts = [sentence.findtext("text") for sentence in sentences]
    truth = {
        (row, each.get("category"), each.get("polarity"))
        for row, sentence in enumerate(sentences)
        for each in sentence.iter("aspectCategory")
        if each.get("category") in NAMES
    }
    model = cabsa.models.load(arguments.model)
    started = time.perf_counter()
    answers = dict(zip(texts, model.analyze(texts), strict=True))
    reading = time.perf_counter() - started
    analyze = model.analyze
    model.analyze = lambda chunk, **_: [answers.get(x) or analyze([x])[0] for x in chunk]

    def summarize(topics):
        return cabsa.reviews.summarize(texts, model=model, topics=topics, cache=False)

    print("Named topics:", f1(summarize(NAMES), truth))
    with mock.patch.object(topic_filing, "with_glossary", lambda topic: topic):
        print("Without the glossary:", f1(summarize(NAMES), truth))
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        (summary := summarize(None)).save(Path(folder, "report.html"))
    share = (time.perf_counter() - started) / reading
    print(summary)
    print(f"Grouping and writing: {share:.2f} of the model's time")


if __name__ == "__main__":
    main()
