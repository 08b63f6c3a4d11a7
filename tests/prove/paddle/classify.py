"""classify.py paddle|paddle_lite: what a student runs on a board. Prints the top class and the maximum error."""

import json
import sys

import numpy

cat = numpy.load("/tmp/cat.npz")
if sys.argv[1] == "paddle":
    from paddle.inference import Config, create_predictor

    predictor = create_predictor(Config("/tmp/resnet18.pdmodel", "/tmp/resnet18.pdiparams"))
    predictor.get_input_handle("image").copy_from_cpu(cat["image"])
    predictor.run()
    scores = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
else:
    from paddlelite.lite import MobileConfig, create_paddle_predictor

    config = MobileConfig()
    config.set_model_from_file("/opt/edgelab/venv/opt/paddle_lite/models/resnet18.nb")
    predictor = create_paddle_predictor(config)
    predictor.get_input(0).from_numpy(cat["image"])
    predictor.run()
    scores = predictor.get_output(0).numpy()
print(json.dumps([int(scores.argmax()), float(abs(scores[0] - cat["scores"]).max())]))
