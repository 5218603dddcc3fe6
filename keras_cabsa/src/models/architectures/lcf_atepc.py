from keras_cabsa import layers
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
    BackboneGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class LCFClassifier(BackboneArchitecture):
    """`lcf-atepc`: finds aspects, and classifies each with a focus on the words near it.

    From Yang, Zeng, Yang, Song and Xu (2019), with one shared backbone. It encodes a
    sentence apart for each head, so that the classifier can read the aspect as a pair
    while the tagger never sees it. Distance counts words from the aspect's nearer end,
    and all of a word's pieces take part in polarity. Tags are decoded as the best valid
    sequence.
    """

    names = {"lcf-atepc": {}}
    wide_learning_rate = 5e-5

    def build_graph(
        self,
        graph: BackboneGraph,
        *,
        focus: str = "cdw",
        threshold: int = 5,
        pooling: str = "aspect",
        tagging_weight: float = 2.0,
        tagger_in_heads: bool = False,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            focus, threshold, pooling: As in `layers.LCFHeads`. The published pooling,
                "first", hardly tells aspects apart.
            tagging_weight: The factor on the tagger's loss, 1 in the paper. More finds
                aspects better and labels them worse.
            tagger_in_heads: Whether the tagger's weights are stored with those of the
                heads, as in files of format 1.
        """
        tokens = graph.encode("pair")
        heads = layers.LCFHeads(
            getattr(graph.backbone, "num_heads", 1),  # FNet has no attention.
            focus=focus,
            threshold=threshold,
            pooling=pooling,
            has_tagger=tagger_in_heads,
            name="heads",
        )
        features = graph.inputs.select(("padding_mask", "aspect_mask", "word_ids"))
        graph.classify(heads(tokens, features))
        tagger = layers.AspectTagger(loss_weight=tagging_weight, name="finder")
        if tagger_in_heads:
            tagger.dense = heads.tagger
        graph.span_finder = tagger
