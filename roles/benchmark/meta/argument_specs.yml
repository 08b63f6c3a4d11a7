---
argument_specs:
  main:
    short_description: Time a model in every stack and on every device
    description: >-
      Runs a model in each installed stack that can load it. It reports the times, the device that really ran,
      and the difference from the CPU's output. The venv needs numpy. A C(site) run that has something to
      change waits until the benchmark ends.
    options:
      benchmark_model:
        description: >-
          The model to time. An C(.onnx) file runs in onnxruntime and TensorRT, and in TVM if it is in
          C(tvm_cross_models). A Paddle model's directory or C(.pdmodel) file runs in Paddle and Paddle Lite,
          Paddle 3's C(.json) file in Paddle without TensorRT, and an C(.nb) file in Paddle Lite. A name
          selects an installed model. By default, a built-in network and every installed TVM and Paddle Lite
          model run.
        type: str
      benchmark_shapes:
        description: >-
          The shapes of inputs that have dynamic dimensions, or that belong to an C(.nb) file. Give one shape
          for all inputs, such as C(1x128), or a dictionary by input name. A dynamic batch size is 1 by
          default.
        type: raw
      benchmark_inputs:
        description: >-
          An C(.npz) file on the controller with arrays by input name. Other inputs get seeded random numbers,
          or ones if they are integers.
        type: str
      benchmark_picture:
        description: >-
          An image on the controller for a YOLOv3 model. It is resized to the model's input size, or else to
          608 by 608, and normalized with ImageNet's mean and deviation. The venv needs Pillow. The timings
          exclude decoding, resizing and drawing.
        type: str
      benchmark_labels:
        description: >-
          A file with one class name on each line. By default, the names come from the model's
          C(infer_cfg.yml), or else from COCO for a Paddle model with 80 classes.
        type: str
      benchmark_threshold:
        description: >-
          The minimum score for which a box is drawn.
        type: float
        default: 0.5
      benchmark_stacks:
        description: >-
          Restricts the benchmark to some of C(onnxruntime), C(paddle), C(paddle_lite), C(tvm) and
          C(tensorrt).
        type: list
        elements: str
        default: []
      benchmark_devices:
        description: >-
          Restricts the benchmark to some of C(cpu), C(cuda), C(tensorrt_fp32) and C(tensorrt_fp16). With
          C(tensorrt_fp16), TensorRT selects the precision of each layer. With C(tensorrt_fp32), an Orin may
          multiply in TF32.
        type: list
        elements: str
        default: []
      benchmark_runs:
        description: >-
          The number of timed runs for each stack and device, after two untimed ones.
        type: int
        default: 100
      benchmark_seconds:
        description: >-
          The number of seconds after which timing stops early, once there are five runs.
        type: int
        default: 30
