"""A ready model's encoder in ONNX Runtime, with the same weights."""

import numpy as np
import torch

import keras_cabsa as cabsa
from keras_cabsa.src.models.prediction import span_finding as finding
from keras_cabsa.src.models.prediction.budget import token_batches
from keras_cabsa.src.utils.devices import CPU_TOKENS

INPUTS = ("token_ids", "padding_mask")
TRIAL = {"text": ["Great food, slow service.", "Food"], "aspect": ["food", "food"]}


class Encoder(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, token_ids, padding_mask):
        x = self.network.embeddings(token_ids, torch.zeros_like(token_ids))
        hidden = (1.0 - padding_mask[:, None, None]) * -1e9
        return self.network.encoder(x, attention_mask=hidden)[0]


def export(name, base, folder):
    """Writes float32.onnx and int8.onnx, and checks the first against our encoder."""
    import onnxruntime
    import transformers
    from onnxruntime import quantization

    model, family = cabsa.models.load(name), cabsa.backbones.FAMILIES["roberta"]
    network = transformers.AutoModel.from_pretrained(base, attn_implementation="eager")
    encoder = model.get_layer("encoder")
    for at, adapter in enumerate(encoder.adapters, encoder.frozen_blocks):
        for part, down in adapter.down.items():
            dense = network.get_submodule(
                family.block.format(at) + family.block_parts[part]
            )
            dense.weight.data += torch.tensor(down.numpy() @ adapter.up[part].numpy()).T
    features, path = model.preprocessor(TRIAL), folder / "float32.onnx"
    trial = {key: features[key].astype("int64") for key in INPUTS}
    torch.onnx.export(
        Encoder(network).eval(),
        tuple(map(torch.tensor, trial.values())),
        path,
        input_names=[*INPUTS],
        dynamic_axes={key: {0: "rows", 1: "steps"} for key in INPUTS},
        dynamo=False,
    )
    quantization.quantize_dynamic(
        path, folder / "int8.onnx", op_types_to_quantize=["MatMul"]
    )
    model.predictor.refresh()
    (theirs,) = onnxruntime.InferenceSession(path).run(None, trial)
    real, tokens = features["padding_mask"] > 0, np.array(finding.encode(model, features))
    np.testing.assert_allclose(theirs[real], tokens[real], atol=1e-3)


def encoding(path, base):
    """Encodes each distinct sentence once, in our batches. It runs no head."""
    import onnxruntime

    from keras_cabsa.src.backbones.sources import Source
    from keras_cabsa.src.backbones.vocabularies import read_tokenizer

    session = onnxruntime.InferenceSession(path)
    preprocessor = cabsa.preprocessing.Preprocessor(
        read_tokenizer(Source(f"hf://{base}"))
    )

    def work(rows):
        encoded = preprocessor.encode(rows)
        distinct = np.unique(encoded.first_equal_rows())
        for items, _, width in token_batches(encoded.lengths[distinct], CPU_TOKENS):
            batch = encoded.pad(distinct[items], width, INPUTS)
            session.run(None, {key: x.astype("int64") for key, x in batch.items()})

    return work
