"""The results page's tables of recipes, none of which has seen a test set."""

import json
import statistics

import numpy as np
import runs
import splits
import study
from cells import cell, table
from comparisons import paired


def averaged(results, jobs):
    """Returns the row of the runs' mean probabilities."""
    truth = splits.load(jobs[0].data)[1].label_ids()
    stored = [results[job]["test_probabilities"] for job in jobs]
    total = np.sum([runs.unpack_probabilities(it, len(truth)) for it in stored], axis=0)
    predicted = total.argmax(axis=1)
    right = runs.pack(predicted == truth)
    return runs.scores("test", truth, predicted) | {"right_on_test": right}


def leads_table(results):
    """Compares each lead's one seed with the mean of the defaults' three."""
    plain, means = study.DEV_DEFAULTS, study.on_dev(members=3)
    leads = study.LEADS | {"Several models: the three seeds' mean probabilities": means}
    results = results | {
        job: averaged(results, plain[job.data])
        for job in means
        if all(member in results for member in plain[job.data])
    }
    rows = [["The defaults", *(cell(results, jobs) for jobs in plain.values()), ""]]
    for name, jobs in leads.items():
        gain = paired(results, [(job, it) for job in jobs for it in plain[job.data]])
        rows.append([name, *(cell(results, [job]) for job in jobs), gain or ""])
    names = [data.removesuffix(splits.DEV).capitalize() for data in study.DEV]
    return table(["Recipe", *names, "Gain"], rows)


def screening_table(screened):
    groups = {}
    for job in screened:
        groups.setdefault(job._replace(seed=""), []).append(job)
    rows = []
    for group, jobs in sorted(groups.items()):
        settings = json.loads(group.settings)
        backbone = settings.pop("backbone", "").split("/")[-1]
        if group.posce != "no":
            settings["posce"] = group.posce
        losses = [float(it) for job in jobs if (it := screened[job]["valid_loss"])]
        rows.append([
            f"`{group.model}` {backbone}".strip(),
            group.data.capitalize(),
            ", ".join(f"`{name}={value!r}`" for name, value in settings.items()),
            len(jobs),
            cell(screened, jobs, "valid"),
            f"{statistics.mean(losses):.3f}" if losses else "",  # The SVM has none.
        ])  # fmt: skip
    return table(["Model", "Data", "Settings", "Seeds", "Validation", "Loss"], rows)
