"""The results page's table of settings that were compared on the validation tenth."""

import json
import statistics

from study.cells import cell, table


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
        losses = [float(loss) for job in jobs if (loss := screened[job]["valid_loss"])]
        rows.append(
            [
                f"`{group.model}` {backbone}".strip(),
                group.data.capitalize(),
                ", ".join(f"`{name}={value!r}`" for name, value in settings.items()),
                len(jobs),
                cell(screened, jobs, "valid"),
                f"{statistics.mean(losses):.3f}" if losses else "",  # The SVM has none.
            ]
        )
    return table(["Model", "Data", "Settings", "Seeds", "Validation", "Loss"], rows)
