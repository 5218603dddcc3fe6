"""Tables to put where PosCE's goes, to see whether Shapley values matter."""

import keras
import numpy as np

import keras_cabsa as cabsa
from keras_cabsa import shapley
from keras_cabsa.src.utils import distribution


def cell_counts(model, rows):
    """Returns how many rows use each cell of the table."""
    game = shapley.WordGame(model, model.preprocessor.encode(rows))
    counts = np.zeros(model.posce_layers()[0].table.shape)
    for row in range(len(rows)):
        counts[game.aspect_position(row), game.players(row)] += 1
    return counts


def standardised(table, counts):
    """Gives a table the mean and variance of PosCE's, over the words seen."""
    table = table - np.average(table, weights=counts)
    return table / np.sqrt(np.average(table**2, weights=counts))


class DistanceTable(cabsa.callbacks.PosCE):
    """Puts in `exp(-distance / 4)`, when PosCE would update."""

    def update(self, epoch=1):
        layer, counts = (
            self.model.posce_layers()[0],
            cell_counts(self.model, self.train.x),
        )
        positions = np.arange(len(counts))
        table = np.exp(-abs(positions - positions[:, None]) / 4)
        layer.table.assign(standardised(table, counts))
        layer.updated_epoch.assign(float(epoch))
        return {"seconds": 0.0, "coalitions": 0.0}


class ShuffledTable(cabsa.callbacks.PosCE):
    """Computes PosCE's table, then shuffles the cells in use."""

    def update(self, epoch=1):
        cost = super().update(epoch)
        layer, counts = (
            self.model.posce_layers()[0],
            cell_counts(self.model, self.train.x),
        )
        table = keras.ops.convert_to_numpy(layer.table).copy()
        rng = np.random.default_rng(distribution.shared_seed(self.seed))
        table[counts > 0] = rng.permutation(table[counts > 0])
        layer.table.assign(standardised(table, counts))
        return cost


TABLES = {
    "yes": cabsa.callbacks.PosCE,
    "distance": DistanceTable,
    "shuffled": ShuffledTable,
}
