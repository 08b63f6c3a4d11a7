"""write_mxnet.py DIRECTORY: a checkpoint shaped like Insightface's, a face, and MXNet's embedding of it."""

import sys
from pathlib import Path

import mxnet
import numpy
from mxnet import sym

SHAPE = (1, 3, 28, 28)
directory, rng = Path(sys.argv[1]), numpy.random.RandomState(0)

x = (sym.identity(sym.Variable("data"), name="id") - 0.5) * 2
x = sym.Convolution(x, num_filter=28, kernel=(3, 3), pad=(1, 1), no_bias=True, name="conv0")
# As many channels as columns, so that slopes along the wrong axis give a wrong result and no error.
x = sym.LeakyReLU(sym.BatchNorm(x, fix_gamma=False, eps=2e-5, name="bn0"), act_type="prelu", name="relu0")
y = sym.Convolution(x, num_filter=28, num_group=28, kernel=(3, 3), pad=(1, 1), name="conv1")
# fix_gamma is true where it is omitted.
x = sym.Dropout(x + sym.BatchNorm(y, name="bn1"), p=0.4)
x = sym.LeakyReLU(sym.FullyConnected(x, num_hidden=16, name="pre_fc1"), act_type="prelu", name="relu1")
embedding = sym.BatchNorm(x, fix_gamma=True, eps=2e-5, name="fc1")
classes = sym.SoftmaxOutput(sym.FullyConnected(embedding, num_hidden=5, name="fc7"), name="softmax")
network = sym.Group([embedding, classes])

executor = network.simple_bind(mxnet.cpu(), data=SHAPE, grad_req="null")
for name, array in {**executor.arg_dict, **executor.aux_dict}.items():
    if name.endswith("_weight"):
        array[:] = rng.standard_normal(array.shape) / numpy.prod(array.shape[1:]) ** 0.5
    else:
        array[:] = rng.uniform(0.2, 2, array.shape)
executor.arg_dict["data"].asnumpy().tofile(directory / "face.bin")
executor.forward(is_train=False)[0].asnumpy().tofile(directory / "embedding.bin")
arguments = {
    name: array for name, array in executor.arg_dict.items() if name not in ("data", "softmax_label")
}
mxnet.model.save_checkpoint(str(directory / "model"), 0, network, arguments, executor.aux_dict)
sym.relu(sym.Variable("data")).save(str(directory / "relu-symbol.json"))
