"""The runs that docs/results.md is made of."""

from study.runs import Job

DATA = ("laptop14", "restaurant14", "twitter")
TWINS = {"c-lstm": "lstm", "c-atae-lstm": "atae-lstm"}
RECURRENT = ("lstm", "c-lstm", "atae-lstm", "c-atae-lstm")
AUDIO = ("mdre", "mcnn-lstm", "mha-2")
SMALL_BASELINES = (
    "svm",
    "td-lstm",
    "aoa",
    "tnet-lf",
    "tnet-as",
    "c-lstm-polar",
    "c-lstm-random",
    "c-atae-lstm-polar",
    "c-atae-lstm-random",
)
LARGE_BASELINES = (
    "bert-spc",
    "roberta-mlp",
    "aen-bert",
    "lcf-atepc",
    "bert-ada",
    "c-bert-polar",
    "c-roberta-polar",
)
# With this many units, `lstm` has 1,624,395 trainable weights; `c-lstm` has 1,624,203.
WIDE = {"hidden_dim": 504}
MINILM = {"backbone": "hf://sentence-transformers/all-MiniLM-L6-v2"}
# The PosCE paper's schedules. The run must go on after the last of them.
SCHEDULE_EPOCHS = 25
SCHEDULES = {"After epoch 1": [1]}
for last in (5, 10, 20):
    SCHEDULES[f"After each epoch up to {last}"] = list(range(1, last + 1))
    SCHEDULES[f"After epoch {last}"] = [last]


def on_laptop(models, posce="no", seeds=1, **settings):
    return [
        Job.of(model, "laptop14", posce, seed, **settings)
        for seed in range(seeds)
        for model in models
    ]


PARTS = {
    "recurrent": [
        Job.of(model, data, posce, seed)
        for data in DATA
        for seed in range(3)
        for model in RECURRENT
        for posce in ("no", "yes")
    ],
    "transformers": [Job.of(m, data) for m in ("c-roberta", "c-bert") for data in DATA],
    "paper-settings": on_laptop(TWINS, paper=True),
    "small-baselines": on_laptop(SMALL_BASELINES) + on_laptop(["aoa", "tnet-lf"], "yes"),
    "audio": on_laptop(AUDIO) + on_laptop(AUDIO, "yes"),
    "large-baselines": [
        *on_laptop(LARGE_BASELINES),
        *on_laptop(["bert-spc", "c-roberta"], "yes"),
    ],
    "controls": [
        *on_laptop(["lstm", "c-lstm"], seeds=5),
        *on_laptop(["lstm"], seeds=5, **WIDE),
        *on_laptop(["lstm"], "yes", seeds=5),
        *on_laptop(["lstm"], "distance", seeds=5),
        *on_laptop(["lstm"], "shuffled", seeds=5),
    ],
    "schedules": [
        *on_laptop(["lstm"], seeds=3, epochs=SCHEDULE_EPOCHS),
        *(
            job
            for updates in SCHEDULES.values()
            for job in on_laptop(
                ["lstm"], "yes", seeds=3, epochs=SCHEDULE_EPOCHS, updates=updates
            )
        ),
    ],
}
