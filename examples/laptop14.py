"""Trains on SemEval-2014's laptops in one call that can resume, and publishes."""

import shutil

from options import parse

import keras_cabsa as cabsa

options = parse(__doc__)
train, test = cabsa.datasets.load("laptop14")
train = train[: options.rows]
test = test[: options.rows]

settings = {"backbone": options.backbone}
recipe = cabsa.recipes.Recipe(options.model, settings, epochs=options.epochs)
# After a kill, this goes on from the last finished epoch in the folder.
model = cabsa.recipes.train(recipe, train, folder="laptop14.resume").model
model.save("laptop14.keras")
shutil.rmtree("laptop14.resume")

print("The published version will say:", model.provenance.validation)
print(cabsa.evaluation.score(model, test))
print("Published", cabsa.serving.publish(model, "saved_models/laptop14"))
