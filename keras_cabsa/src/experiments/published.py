"""The test scores in Tables 2 to 4 of Zhao, Hou and Xu (2022), in percent.

They copy the real-valued baselines' from other papers. The last four are from those
models' own papers.
"""

DATA = ("laptop14", "restaurant14", "twitter")
# Accuracy and any macro-F1 on each of `DATA`, as printed.
SCORES = {
    "lstm": ("66.5", "74.3", ""),
    "c-lstm": ("69.6 / 62.8", "76.4 / 63.4", "69.2 / 67.3"),
    "atae-lstm": ("68.7", "77.2", ""),
    "c-atae-lstm": ("71.0 / 65.9", "78.7 / 69.5", "71.2 / 69.1"),
    "c-bert": ("79.9 / 76.4", "86.7 / 81.4", "75.3 / 73.8"),
    "c-roberta": ("84.8 / 81.7", "88.5 / 82.6", "77.5 / 76.6"),
    "td-lstm": ("68.1", "75.6", "70.8 / 69.0"),
    "c-lstm-polar": ("69.4 / 62.8", "76.3 / 62.8", "69.2 / 67.0"),
    "c-lstm-random": ("58.3 / 49.3", "67.8 / 41.2", "63.9 / 58.8"),
    "c-atae-lstm-polar": ("70.9 / 65.2", "78.7 / 67.8", "71.5 / 69.6"),
    "c-atae-lstm-random": ("58.5 / 49.5", "68.0 / 44.9", "65.0 / 61.7"),
    "bert-spc": ("79.0 / 75.0", "84.5 / 77.0", "73.6 / 72.1"),
    "roberta-mlp": ("83.8 / 80.7", "87.4 / 81.0", "77.2 / 76.2"),
    "aen-bert": ("79.9 / 76.3", "83.1 / 73.8", "74.7 / 73.1"),
    "lcf-atepc": ("83.0 / 79.8", "90.2 / 85.9", ""),
    "bert-ada": ("80.2 / 75.8", "87.1 / 80.1", ""),
    "c-bert-polar": ("79.9 / 76.0", "86.2 / 79.5", "75.7 / 74.6"),
    "c-roberta-polar": ("85.0 / 82.5", "88.2 / 83.0", "77.0 / 75.9"),
    "aoa": ("74.5", "81.2", ""),
    "tnet-lf": ("76.0 / 71.5", "80.8 / 70.8", "74.7 / 73.4"),
    "tnet-as": ("76.5 / 71.8", "80.7 / 71.3", "75.0 / 73.6"),
    "svm": ("70.5", "80.2", ""),
}


def scores_of(model: str, data: str) -> dict[str, float]:
    """Returns a network's published `accuracy`, and its `macro_f1` if there is one."""
    if data not in DATA:
        raise ValueError(f"The papers' sets are {', '.join(DATA)}, got {data!r}.")
    cells = {name: row[DATA.index(data)] for name, row in SCORES.items() if name != "svm"}
    if not cells.get(model):
        names = ", ".join(name for name, cell in cells.items() if cell)
        raise ValueError(f"{model} has no published score on {data}. These do: {names}.")
    numbers = map(float, cells[model].split("/"))
    return dict(zip(("accuracy", "macro_f1"), numbers, strict=False))
