import accuracy
import numpy as np
from study import robustness, runs

import keras_cabsa as cabsa
from tests import tiny


def test_a_runs_test_score_is_that_of_the_model_it_keeps(tmp_path):
    vectors = tmp_path / "vectors.txt"
    table = np.column_stack([tiny.vectors().words, tiny.vectors().matrix])
    np.savetxt(vectors, table, "%s", encoding="utf-8")
    settings = {
        "vectors": str(vectors),
        "hidden_dim": 6,
        "learning_rate": 0.1,
        "epochs": 3,
    }
    job = runs.Job.of("lstm", "sample", **settings)
    row = accuracy.run(job, screen=False, keep=tmp_path)
    model = cabsa.models.load(next(tmp_path.glob("*.keras")))
    right = model.predict(tiny.TEST, verbose=0).argmax(axis=1) == tiny.TEST.label_ids()
    assert (runs.unpack(row["right_on_test"], len(right)) == right).all()


def test_joined_rows_keep_their_aspect_and_label_beside_more_text():
    joined = robustness.joined(tiny.TRAIN)
    polar = [row for row in tiny.TRAIN if row.label != "neutral"]
    assert [(x.aspect, x.label) for x in joined] == [(x.aspect, x.label) for x in polar]
    assert all(len(a.text) > len(b.text) for a, b in zip(joined, polar, strict=True))
