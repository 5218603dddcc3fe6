from keras_cabsa import layers
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class MHA2Classifier(WordVectorArchitecture):
    """`mha-2`: the sound attends to the words, and the result to the sound.

    From Yoon, Byun, Dey and Jung (2019). Each word has the aspect's mean beside it.
    There are 39 MFCC features, not 120, and no prosody vector.
    """

    names = {"mha-2": {}}

    def build_graph(
        self,
        graph: WordVectorGraph,
        *,
        max_seconds: float = 7.5,
        frame_stride: int = 3,
        hidden_dim: int = 200,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            max_seconds: How much of each sound is read.
            frame_stride: Keeps one of this many 10 ms frames. The paper keeps all.
            hidden_dim: The width of each direction's state.
        """
        words = graph.embed()
        frames, frame_mask = graph.speech(max_seconds, frame_stride)
        audio_lstm = layers.BidirectionalLSTM(hidden_dim, name="audio_lstm")
        audio_states = audio_lstm(frames, frame_mask)
        text_lstm = layers.BidirectionalLSTM(hidden_dim, name="text_lstm")
        text_states = text_lstm(graph.beside_aspect(words), graph.padding_mask)
        last_frame = layers.MaskedPooling("last", name="last_frame")(
            audio_states, mask=frame_mask
        )
        first_hop = layers.DotAttention(name="first_hop")(
            text_states, last_frame, states_mask=graph.padding_mask
        )
        second_hop = layers.DotAttention(name="second_hop")(
            audio_states, first_hop, states_mask=frame_mask
        )
        graph.classify([first_hop, second_hop])
