---
boards:
  hosts:
    orin:
      rig_board: orin
      boards_stacks: [onnxruntime, tensorrt, paddle, paddle_lite, tvm, nccl, pycuda, onnx_tensorrt, torch2trt]
      # It has no GPU, so the GPU stacks' smoke tests only load them.
      boards_device: cpu
      # These cut the compilers' time, which is not what is measured.
      nccl_make_variables:
        ONLY_FUNCS: AllReduce Sum f32 RING SIMPLE
      pycuda_configure_arguments: --cxxflags=-O0,-g0
      onnx_tensorrt_googletest: false
      # The fake PyTorch links nothing of the system's.
      torch2trt_torch_packages: []
    large:
      rig_board: generic
      boards_stacks: [onnxruntime]
  vars:
    boards_build_swap: 0
    swap_size: 0
