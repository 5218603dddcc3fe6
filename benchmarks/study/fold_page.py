"""Writes results/folds.md from the runs that have finished."""

from pathlib import Path

from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.experiments.comparison import MIXED
from study import fold_plan
from study.cells import table

PAGE = fold_plan.FOLDER.with_suffix(".md")
INTRODUCTION = Path(__file__).with_name("folds_introduction.md")


def told_apart(runs):
    answers = {}
    for seed, (rows, probabilities) in enumerate(runs):
        for text, label in zip(rows.texts, probabilities.argmax(axis=1), strict=True):
            answers.setdefault((seed, sentence_key(text)), set()).add(label)
    return f"{sum(len(labels) > 1 for labels in answers.values())} of {len(answers)}"


def section(name, part):
    done = part.finished()
    size = f"{part.folds} folds and {part.seeds} seed{'s' * (part.seeds > 1)}"
    lines = [f"## {name}", f"{part.title} It has {size}."]
    if missing := [each for each in part.contenders if each not in done]:
        lines.append(f"**Not run:** {'; '.join(missing)}.")
    if done:
        result = part.run(done)
        for on, by_model in result.predictions.items():
            cells = result.table(on)
            if on == MIXED:
                cells["Told apart"] = [*map(told_apart, by_model.values())]
            lines.append(table([f"On: {on}", *cells.columns], cells.itertuples()))
    return "\n\n".join(lines)


def write():
    sections = [section(*item) for item in fold_plan.PARTS.items()]
    parts = [INTRODUCTION.read_text("utf-8"), "\n\n".join(sections), ""]
    PAGE.write_text("\n".join(parts), "utf-8")
