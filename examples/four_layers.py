"""Composes the papers' four layers by hand, in a plain Keras model with PosCE."""

import keras

import keras_cabsa as cabsa
from keras_cabsa import layers, preprocessing

keras.utils.set_random_seed(0)
train, test = cabsa.datasets.load("sample")
words = preprocessing.WordTokenizer([]).distinct_words(train.texts)
reader = preprocessing.Preprocessor(preprocessing.WordTokenizer(words))

ids = keras.Input((None,), dtype="int32", name="token_ids")
aspect = keras.Input((None,), dtype="int32", name="aspect_mask")
z = layers.ComplexEmbedding(len(reader.tokenizer.vocabulary), 32)(ids)
z = layers.PosCEEmbedding()(z, aspect)
z = layers.DualLSTM(32, return_sequences=True)(z)
z = layers.ComplexAttention()(z)
outputs = keras.layers.Dense(3, "softmax")(keras.ops.concatenate(z, axis=-1))
model = keras.Model([ids, aspect], outputs)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])


def tensors(rows):
    features = reader(rows)
    return [features["token_ids"], features["aspect_mask"]], rows.label_ids()


posce = cabsa.callbacks.PosCE(tensors(train), epochs=[4])
model.fit(*tensors(train), epochs=12, callbacks=[posce], verbose=2)
print(model.evaluate(*tensors(test), return_dict=True, verbose=0))
