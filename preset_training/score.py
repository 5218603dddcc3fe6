"""Scores a ready model on the test sets, and writes its scores.json and model card.

    PYTHONPATH=. python preset_training/score.py reviews-small

After editing cards/, add --card-only.

No choice in build.py looks at these sets.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import validate
from build import PACKAGE, PLANS

import keras_cabsa as cabsa
from benchmarks import problem_scores

HERE = Path(__file__).parent
FOREIGN_LISTS = ("browser_app_europe", "shop_fr")


def scores_on(model: Any, rows: Any) -> dict[str, float]:
    report = cabsa.evaluation.score(model, rows).to_dict()
    recalls = {f"{k}_recall": x["recall"] for k, x in report["per_class"].items()}
    return {
        k: round(x, 4) for k, x in (report | recalls).items() if type(x) in (int, float)
    }


def listed_requests(model: Any, is_multilingual: bool) -> dict[str, int]:
    """Counts the reviews that a list files under a request, and those that get one."""
    counts = {"reviews": 0, "found": 0}
    for path in sorted(problem_scores.LISTS.glob("*.json")):
        if path.stem in FOREIGN_LISTS and not is_multilingual:
            continue
        labels = json.loads(path.read_bytes())
        requests = [x for x in labels["problems"] if x["kind"] == "request"]
        rows = sorted({row for request in requests for row in request["rows"]})
        for _, review in problem_scores.reviews_of(labels).iloc[rows].iterrows():
            found = model.analyze(review.tolist(), as_frame=True)
            counts["reviews"] += 1
            counts["found"] += bool(found.kind.eq("request").any())
    return counts


def score(model: Any, is_multilingual: bool) -> dict[str, Any]:
    load = cabsa.datasets.load_split
    scores: dict[str, Any] = {"unseen": scores_on(model, load("dmaste", "unseen-test"))}
    for name in ("restaurant14", "laptop14"):
        rows = load(name, "test").with_restored_spacing()
        right = model.predict(rows, verbose=0).argmax(1) == rows.label_ids(model.labels)
        is_polar = np.array([row.label != "neutral" for row in rows])
        shares = {"accuracy": right.mean(), "without_neutral": right[is_polar].mean()}
        scores[name] = {key: round(float(x), 4) for key, x in shares.items()}
    groups = validate.analyzed(model, "validation", english=not is_multilingual)
    groups |= validate.analyzed(model, "test", english=not is_multilingual)
    scores["sources"] = {name: validate.scores_of(x) for name, x in groups.items()}
    scores["requests"] = listed_requests(model, is_multilingual)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PLANS)
    parser.add_argument("--out", type=Path, default=PACKAGE, help="the presets' folder")
    parser.add_argument("--card-only", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.out / arguments.name
    if not arguments.card_only:
        scores = score(cabsa.models.load(folder), PLANS[arguments.name].is_multilingual)
        (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n", "utf-8")
    cards = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "cards"), keep_trailing_newline=True
    )
    cards.filters["points"] = lambda share: f"{100 * share:.1f}"
    card = cards.get_template(f"{arguments.name}.md").render(
        json.loads((folder / "scores.json").read_bytes()),
        name=arguments.name,
        plan=PLANS[arguments.name],
    )
    (folder / "README.md").write_text(card, "utf-8")


if __name__ == "__main__":
    main()
