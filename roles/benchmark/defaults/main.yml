---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The model to time. An `.onnx` file runs in onnxruntime and TensorRT, and in TVM if it is in
# `tvm_cross_models`. A Paddle model's directory or `.pdmodel` file runs in Paddle and Paddle Lite,
# Paddle 3's `.json` file in Paddle without TensorRT, and an `.nb` file in Paddle Lite. A name
# selects an installed model. By default, a built-in network and every installed TVM and Paddle Lite
# model run.
benchmark_model:

# The shapes of inputs that have dynamic dimensions, or that belong to an `.nb` file. Give one shape
# for all inputs, such as `1x128`, or a dictionary by input name. A dynamic batch size is 1 by
# default.
benchmark_shapes:

# An `.npz` file on the controller with arrays by input name. Other inputs get seeded random
# numbers, or ones if they are integers.
benchmark_inputs:

# An image on the controller for a YOLOv3 model. It is resized to the model's input size, or else to
# 608 by 608, and normalized with ImageNet's mean and deviation. The venv needs Pillow. The timings
# exclude decoding, resizing and drawing.
benchmark_picture:

# A file with one class name on each line. By default, the names come from the model's
# `infer_cfg.yml`, or else from COCO for a Paddle model with 80 classes.
benchmark_labels:

# The minimum score for which a box is drawn.
# benchmark_threshold: 0.5

# Restricts the benchmark to some of `onnxruntime`, `paddle`, `paddle_lite`, `tvm` and `tensorrt`.
# benchmark_stacks: []

# Restricts the benchmark to some of `cpu`, `cuda`, `tensorrt_fp32` and `tensorrt_fp16`. With
# `tensorrt_fp16`, TensorRT selects the precision of each layer. With `tensorrt_fp32`, an Orin may
# multiply in TF32.
# benchmark_devices: []

# The number of timed runs for each stack and device, after two untimed ones.
# benchmark_runs: 100

# The number of seconds after which timing stops early, once there are five runs.
# benchmark_seconds: 30
