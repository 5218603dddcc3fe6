"""Trains with PosCE on two CPU devices, and prints what came of it as JSON.

Arguments: none for one process, or a coordinator's address and this process's index.
"""

import contextlib
import json
import os
import sys


def distribute():
    if os.environ["KERAS_BACKEND"] == "tensorflow":
        import tensorflow as tf

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope()
    import jax

    if len(sys.argv) > 1:
        jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]))
    else:
        jax.config.update("jax_num_cpu_devices", 2)
    import keras

    keras.distribution.set_distribution(keras.distribution.DataParallel())
    return contextlib.nullcontext()


def main():
    scope = distribute()
    import keras

    import keras_cabsa as cabsa
    from tests import tiny

    keras.utils.set_random_seed(0)
    rows = tiny.ROWS[:17]  # The last batch has fewer rows than there are devices.
    with scope:
        model = tiny.model("c-atae-lstm", posce=True)
    posce = cabsa.callbacks.PosCE(rows, 1, budget=200, seed=0)
    model.fit(
        rows, batch_size=8, epochs=2, validation_data=rows, callbacks=[posce], verbose=0
    )
    predicted = model.predict(rows, verbose=0).argmax(axis=1)
    results = {
        "table": tiny.numpy(model.posce_layers()[0].table)[:12, :12].tolist(),
        "coalitions": posce.updates[0]["coalitions"],
        "accuracy": model.evaluate(rows, verbose=0, return_dict=True)["accuracy"],
        "predicted_accuracy": (predicted == rows.label_ids()).mean(),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
