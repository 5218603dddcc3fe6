"""Scores a report's own topics against people's judgement, in two real files.

    python benchmarks/grouping.py    # with real/ in $KERAS_CABSA_DATA

In patients.csv, people gave each answer topics. In lounges.csv, reviewers rated seven
topics.
"""

import os
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

import keras_cabsa as cabsa

REAL = Path(os.environ["KERAS_CABSA_DATA"], "real")
NO_TOPIC = ["other", "overall"]
NO_SUBJECT = "Not assigned|Labelling not possible|Negative experience|Positive experience"
LOUNGE_REVIEWS = 600


def findings_of(texts):
    found = cabsa.reviews.summarize(texts.tolist()).findings
    complaints = found.topic[found.label == "negative"]
    print(f"  {complaints.eq('other').mean():.0%} of complaints are under other")
    return found[~found.topic.isin(NO_TOPIC)]


def patients():
    """Takes the answers that people gave one topic, and their first finding's topic."""
    table = pd.read_csv(REAL / "patients.csv").drop_duplicates("FFT answer")
    topics = table.loc[:, "Not assigned":].notna()
    topics = topics.loc[:, ~topics.columns.str.contains(NO_SUBJECT)]
    table = table[topics.any(axis=1)].reset_index(drop=True)
    topics = topics[topics.any(axis=1)].reset_index(drop=True)
    truth = topics[topics.sum(axis=1) == 1].idxmax(axis=1)
    ours = findings_of(table["FFT answer"]).groupby("row").topic.first()
    score = adjusted_mutual_info_score(truth, ours.reindex(truth.index).fillna("other"))
    print(f"  Adjusted mutual information {score:.3f}, over {len(truth):,} answers")


def lounges():
    """Half of the reviews match each rating with a topic, and the others score it."""
    table = pd.read_csv(REAL / "lounges.csv").drop_duplicates("content")
    table = table.sample(LOUNGE_REVIEWS, random_state=0).reset_index(drop=True)
    found = findings_of(table.content)
    signs = found.label.map({"negative": -1, "positive": 1})
    moods = signs.groupby([found.row, found.topic]).mean().unstack()
    moods = moods.reindex(table.index).fillna(0)
    links = []
    for column in table.filter(like="_rating").columns.drop("overall_rating"):
        # What a topic's rating says beyond the overall one.
        own = table[column] - table.overall_rating.map(
            table.groupby("overall_rating")[column].mean()
        )
        topic = moods[::2].corrwith(own[::2]).idxmax()
        links.append(moods[topic][1::2].corr(table[column][1::2]))
        print(f"  {column}: {topic}, correlation {links[-1]:.2f}")
    print(f"  Mean correlation {sum(links) / len(links):.3f}")


if __name__ == "__main__":
    for score in (patients, lounges):
        print(score.__name__)
        score()
