"""Gives a network of your own a name, so that `create` and stored files know it.

Usage: python examples/own_architecture.py [BACKBONE]

The network lets the aspect choose, through a gate, what it takes from the sentence. The
base class brings the other settings: PosCE, adapters, a finder and so on. Import this
module before you open a model that was stored from it, as a command does with
`keras-cabsa --import examples/own_architecture.py`.
"""

import sys

import keras

import keras_cabsa as cabsa


class GatedClassifier(cabsa.models.BackboneArchitecture):
    names = {"gated": {"backbone": "hf://sentence-transformers/all-MiniLM-L6-v2"}}

    # Each keyword argument becomes a setting, which is stored with the model.
    def build_graph(self, graph, *, units: int = 64):
        tokens = graph.encode(share_sentences=True)
        pool = cabsa.layers.MaskedPooling(name="mean")
        aspect = pool(tokens, mask=graph.inputs["aspect_mask"])
        sentence = pool(tokens, mask=graph.inputs["padding_mask"])
        gate = keras.layers.Dense(units, "sigmoid", name="gate")(aspect)
        context = keras.layers.Dense(units, "tanh", name="context")(sentence)
        graph.classify([aspect, gate * context])


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    backbone = sys.argv[1] if sys.argv[1:] else None
    train, test = cabsa.datasets.load("sample")
    model = cabsa.models.create("gated", train, backbone=backbone, units=32, lora_rank=8)
    model.fit(train, epochs=6)
    model.compile()  # Drops Adam's state.
    model.save("gated.keras")
    print(cabsa.evaluation.score(cabsa.models.load("gated.keras"), test))
