"""Saves a YOLOv3 with a few explicit weights, with PaddleDetection's inputs and outputs.

Usage: make_yolo.py DIRECTORY old|new SIDE. It runs under real Paddle: 1.8 for the old export, 3 for the new.

Its head classifies each cell of 32 pixels. One that is all red is a kite, and one that is all blue a person. The
limits are tight, so that another channel order, scale, mean or deviation detects nothing.
"""

import sys

import numpy
import paddle

directory, export, side = sys.argv[1], sys.argv[2], int(sys.argv[3])
CLASS_COUNT, PERSON, KITE, CELL_PIXELS = 80, 0, 33, 32
MEAN, STANDARD_DEVIATION = numpy.array([0.485, 0.456, 0.406]), numpy.array([0.229, 0.224, 0.225])
COLORS = {KITE: (200, 40, 90), PERSON: (30, 110, 220)}
HEAD = {
    "anchors": [CELL_PIXELS, CELL_PIXELS],
    "class_num": CLASS_COUNT,
    "conf_thresh": 0.005,
    "downsample_ratio": CELL_PIXELS,
}
NMS = {"score_threshold": 0.01, "nms_top_k": 1000, "keep_top_k": 100, "nms_threshold": 0.45}


def create_weights():
    """The first layer computes a cell's distances above and below each color, and the second sums them."""
    first, first_bias = numpy.zeros((12, 3, 1, 1), "float32"), numpy.zeros(12, "float32")
    second, second_bias = (
        numpy.zeros((5 + CLASS_COUNT, 12, 1, 1), "float32"),
        numpy.zeros(5 + CLASS_COUNT, "float32"),
    )
    second_bias[4], second_bias[5:] = 10, -20
    for index, (class_id, color) in enumerate(COLORS.items()):
        expected = (numpy.array(color) / 255 - MEAN) / STANDARD_DEVIATION
        for row in range(6):
            channel, sign = row // 2, (1, -1)[row % 2]
            first[index * 6 + row, channel], first_bias[index * 6 + row] = sign, -sign * expected[channel]
        second[5 + class_id, index * 6 : index * 6 + 6], second_bias[5 + class_id] = -40, 5
    return (first, first_bias), (second, second_bias)


def save_old_export():
    from paddle import fluid

    def add_convolution(source, weights, **options):
        kernel, bias = (fluid.initializer.NumpyArrayInitializer(array) for array in weights)
        return fluid.layers.conv2d(source, len(weights[1]), 1, param_attr=kernel, bias_attr=bias, **options)

    first, second = create_weights()
    image, size = fluid.data("image", [None, 3, side, side]), fluid.data("im_size", [None, 2], "int32")
    cells = fluid.layers.pool2d(image, CELL_PIXELS, "avg", CELL_PIXELS)
    boxes, scores = fluid.layers.yolo_box(
        add_convolution(add_convolution(cells, first, act="relu"), second), size, **HEAD
    )
    rows = fluid.layers.multiclass_nms(
        boxes, fluid.layers.transpose(scores, [0, 2, 1]), background_label=-1, **NMS
    )
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    fluid.io.save_inference_model(
        directory, ["image", "im_size"], [rows], executor, params_filename="__params__"
    )


class Yolo(getattr(getattr(paddle, "nn", None), "Layer", object)):
    def __init__(self):
        super().__init__()
        self.first, self.second = paddle.nn.Conv2D(3, 12, 1), paddle.nn.Conv2D(12, 5 + CLASS_COUNT, 1)
        for layer, (kernel, bias) in zip((self.first, self.second), create_weights()):  # noqa: B905
            layer.weight.set_value(kernel)
            layer.bias.set_value(bias)

    def forward(self, im_shape, image, scale_factor):
        cells = paddle.nn.functional.avg_pool2d(image, CELL_PIXELS)
        head = self.second(paddle.nn.functional.relu(self.first(cells)))
        size = paddle.cast(im_shape / scale_factor + 0.5, "int32")
        boxes, scores = paddle.vision.ops.yolo_box(head, size, **HEAD)
        return paddle.vision.ops.matrix_nms(
            boxes, scores.transpose([0, 2, 1]), 0.01, 0.01, 1000, 100, background_label=-1
        )[:2]


def save_new_export():
    shapes = {"im_shape": [None, 2], "image": [None, 3, side, side], "scale_factor": [None, 2]}
    inputs = [paddle.static.InputSpec(shape, "float32", name) for name, shape in shapes.items()]
    paddle.jit.save(paddle.jit.to_static(Yolo(), inputs, full_graph=True), f"{directory}/model")


{"old": save_old_export, "new": save_new_export}[export]()
