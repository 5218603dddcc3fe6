"""Writes the study's full tables and their chart from the finished runs."""

import statistics
import string
from pathlib import Path

from matplotlib.figure import Figure

from keras_cabsa.src.experiments import published
from study import plan, runs, screening
from study.cells import NOT_RUN, cell, count, seeds_of, table
from study.comparisons import paired

DOCS = Path(__file__).parents[2] / "docs"
TEMPLATE = Path(__file__).with_name("results_template.md")
COMPLEX = "Complex LSTM models against their real twins"
POSCE = "PosCE on all the models"
POSCE_MODELS = (*plan.RECURRENT, "aoa", "tnet-lf", *plan.AUDIO, "bert-spc", "c-roberta")


def scores_table(results, data, models):
    rows = []
    for model in models:
        plain, posce = seeds_of(model, data), seeds_of(model, data, "yes")
        rows.append(
            [
                f"`{model}`",
                f"{count(results, plain)}, {count(results, posce)}",
                cell(results, plain),
                cell(results, posce),
                paired(results, zip(posce, plain, strict=True)) or "",
                cell(results, plain, "best_on_test", spread=False),
                published.SCORES.get(model, ("",) * 3)[plan.DATA.index(data)],
            ]
        )
    header = ["Model", "Seeds without, with PosCE", "Without PosCE", "With PosCE"]
    return table([*header, "PosCE's gain", "Best epoch on test", "Paper"], rows)


def gaps_table(results):
    """Sets each complex model's accuracy, however it is picked, against its paper's."""
    polar = [model for model in published.SCORES if model.endswith("-polar")]
    groups = [
        (f"`{model}`", model, data, seeds_of(model, data))
        for model in (*plan.TWINS, "c-bert", "c-roberta", *polar)
        for data in plan.DATA
    ]
    groups += [
        (f"`{job.model}`, `paper=True`", job.model, job.data, [job])
        for job in plan.PARTS["paper-settings"]
    ]
    rows = []
    for name, model, data, jobs in groups:
        if done := [results[job] for job in jobs if job in results]:
            paper = float(published.SCORES[model][plan.DATA.index(data)].split()[0])
            chosen, peaks = (
                [100 * float(row[f"{column}_accuracy"]) - paper for row in done]
                for column in ("test", "best_on_test")
            )
            gaps = statistics.mean(chosen), statistics.mean(peaks), max(peaks)
            rows.append(
                [name, data.capitalize(), len(done), *map("{:+.1f}".format, gaps)]
            )
    header = ["Epoch chosen on validation", "Best epoch on test", "Best epoch and seed"]
    return table(["Model", "Data", "Seeds", *header], rows)


def twin_pairs(twins, data_sets=plan.DATA):
    return [
        pair
        for model, twin in twins.items()
        for data in data_sets
        for pair in zip(seeds_of(model, data), seeds_of(twin, data), strict=True)
    ]


def posce_pairs(models):
    return [
        pair
        for model in models
        for data in plan.DATA
        for pair in zip(seeds_of(model, data, "yes"), seeds_of(model, data), strict=True)
    ]


def questions(results):
    """Returns each comparison's paired difference, or None."""

    def lstm(posce="no", **settings):
        return seeds_of("lstm", posce=posce, **settings)

    backbones = {"c-bert": "bert-spc", "c-roberta": "roberta-mlp"}
    aware = [model for model in POSCE_MODELS if model not in ("lstm", "c-lstm")]
    pairs = {
        COMPLEX: twin_pairs(plan.TWINS),
        "Complex transformers against their real twins": twin_pairs(backbones),
        "`c-lstm` against an `lstm` with as many weights": zip(
            seeds_of("c-lstm"), lstm(**plan.WIDE), strict=True
        ),
        POSCE: posce_pairs(POSCE_MODELS),
        "PosCE on `lstm` and `c-lstm`, which see no aspect": posce_pairs(
            ["lstm", "c-lstm"]
        ),
        "PosCE on the models that see the aspect": posce_pairs(aware),
        "PosCE against a distance table, on `lstm`": zip(
            lstm("yes"), lstm("distance"), strict=True
        ),
        "PosCE against its own table shuffled, on `lstm`": zip(
            lstm("yes"), lstm("shuffled"), strict=True
        ),
    }
    return {question: paired(results, each) for question, each in pairs.items()}


def verdict(difference):
    if difference is None:
        return NOT_RUN.capitalize()
    if difference.low <= 0 <= difference.high:
        return "No measurable difference"
    return "Better" if difference.mean > 0 else "Worse"


def plain_answer(difference):
    if difference is None:
        return "That has not been run."
    answers = {"Better": "Yes", "Worse": "No, there is a loss"}
    answer = answers.get(verdict(difference), "Not measurably")
    return f"{answer}: accuracy changes by {difference} points."


def evidence(difference):
    return f"{difference.pairs}, on {', '.join(map(str.capitalize, difference.data))}"


def variants_table(results, title, variants, baseline):
    rows = [
        [
            name,
            count(results, jobs),
            cell(results, jobs),
            "" if jobs == baseline else paired(results, zip(jobs, baseline, strict=True)),
        ]
        for name, jobs in variants.items()
    ]
    rows = [["" if value is None else value for value in row] for row in rows]
    return table([title, "Seeds", "Test", "Gain over the first row"], rows)


def draw(differences, path):
    shown = {name.replace("`", ""): gain for name, gain in differences.items() if gain}
    figure = Figure((8, 0.8 + 0.4 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for at, gain in enumerate(shown.values()):
        errors = [[gain.mean - gain.low], [gain.high - gain.mean]]
        axes.errorbar(gain.mean, at, xerr=errors, fmt="o", color="#0072b2", capsize=3)
    axes.axvline(0, color="gray", linewidth=1)
    axes.set_yticks(range(len(shown)), list(shown))
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel="Accuracy points, with 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def write(results, screened):
    differences = questions(results)
    answers = [
        [name, verdict(gain), gain or "", evidence(gain) if gain else ""]
        for name, gain in differences.items()
    ]
    main = (*plan.RECURRENT, "c-bert", "c-roberta")
    others = (*plan.SMALL_BASELINES, *plan.LARGE_BASELINES, *plan.AUDIO)
    controls = {
        "`lstm`": seeds_of("lstm"),
        "`c-lstm`": seeds_of("c-lstm"),
        "`lstm` of 504 units: as many weights": seeds_of("lstm", **plan.WIDE),
        "`lstm` with PosCE": seeds_of("lstm", posce="yes"),
        "`lstm` with `exp(-distance / 4)`": seeds_of("lstm", posce="distance"),
        "`lstm` with PosCE's table shuffled": seeds_of("lstm", posce="shuffled"),
    }
    long = {"epochs": plan.SCHEDULE_EPOCHS}
    schedules = {"Never": seeds_of("lstm", **long)} | {
        name: seeds_of("lstm", posce="yes", updates=updates, **long)
        for name, updates in plan.SCHEDULES.items()
    }
    planned = {job for part in plan.PARTS.values() for job in part}
    page = string.Template(TEMPLATE.read_text("utf-8")).substitute(
        {data: scores_table(results, data, main) for data in plan.DATA},
        complex=plain_answer(differences[COMPLEX]),
        posce=plain_answer(differences[POSCE]),
        answers=table(["Comparison", "Answer", "Points", "Pairs of runs"], answers),
        others=scores_table(results, "laptop14", others),
        controls=variants_table(results, "Model", controls, controls["`lstm`"]),
        schedules=variants_table(results, "Update", schedules, schedules["Never"]),
        minilm=cell(results, seeds_of("c-bert", "restaurant14", "yes", **plan.MINILM)),
        gaps=gaps_table(results),
        screening=screening.screening_table(screened),
        done=count(results, planned),
        planned=len(planned),
    )
    (runs.RESULTS.parent / "README.md").write_text(page, "utf-8")
    draw(differences, DOCS / "images" / "results.png")
