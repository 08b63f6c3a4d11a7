# Copyright (c) The edgelab.boards maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: wheel_verify
short_description: Check that a wheel can run on a board
description:
  - Reads a wheel on the controller, and fails with every reason why it would not work on the board.
  - It checks integrity, tags, the CPU architecture, symbol versions, linked libraries and GPU code.
  - It runs nothing from the wheel and does not connect to the board.
author: []
options:
  path:
    description:
      - The wheel, on the controller.
      - A relative path is looked up like the source of M(ansible.builtin.copy), then in the current directory.
    type: path
    required: true
  target:
    description:
      - The board. Omitted keys come from the facts of M(edgelab.boards.board_facts), if it has run.
      - What is still unknown is not checked, and is listed in RV(unchecked).
      - Put versions in quotes, since YAML reads 3.10 as 3.1.
      - For C(gpu_arch), C(cuda), C(cudnn) and C(tensorrt), V(none) means that the board does not have it.
    type: dict
    default: {}
    suboptions:
      arch:
        description: The architecture of the user land, V(aarch64), V(armv7l) or V(x86_64), or Debian's name.
        type: str
      python:
        description: The version of CPython, such as V(3.6).
        type: str
      glibc:
        description: The version of glibc, such as V(2.27).
        type: str
      glibcxx:
        description: The newest GLIBCXX version in libstdc++, such as V(3.4.25).
        type: str
      cxxabi:
        description: The newest CXXABI version in libstdc++, such as V(1.3.11).
        type: str
      gpu_arch:
        description: The GPU's compute capability, as V(53), V(5.3) or V(sm_53).
        type: str
      cuda:
        description: The version of CUDA, such as V(10.2).
        type: str
      cudnn:
        description: The version of cuDNN, such as V(8.2.1).
        type: str
      tensorrt:
        description: The version of TensorRT, such as V(8.2.1).
        type: str
      libraries:
        description:
          - Every library that the board's loader finds, as C(ldconfig -p) names them.
          - Without it, only the libraries of CUDA, cuDNN and TensorRT are checked, by their versions.
        type: list
        elements: str
  gpu_required:
    description:
      - V(true) rejects a wheel that cannot use the board's GPU, and V(false) accepts it.
      - By default the GPU is required of wheels that contain GPU code, and of onnxruntime, paddlepaddle, torch,
        tensorflow and mxnet, whose CPU builds would run without a warning. It is not required of numpy.
    type: bool
  needs_tensorrt:
    description: Reject a wheel without TensorRT support, or whose support cannot load on the board.
    type: bool
    default: false
attributes:
  action:
    description: Runs on the controller, as an action plugin.
    support: full
extends_documentation_fragment: edgelab.boards.attributes.read_only
"""

EXAMPLES = r"""
- name: Check a wheel for a Jetson Nano that is switched off
  edgelab.boards.wheel_verify:
    path: onnxruntime_gpu-1.11.0-cp36-cp36m-linux_aarch64.whl
    target: {arch: aarch64, python: "3.6", glibc: "2.27", gpu_arch: "53"}

- name: Identify the board
  edgelab.boards.board_facts:

- name: Check a wheel for that board
  edgelab.boards.wheel_verify:
    path: ~/Downloads/onnxruntime_gpu-1.23.0-cp310-cp310-linux_aarch64.whl
    needs_tensorrt: true
"""

RETURN = r"""
problems:
  description: Every reason why the wheel is rejected.
  returned: when the file could be opened
  type: list
  elements: dict
  contains:
    check:
      description: One of V(integrity), V(tags), V(architecture), V(symbols), V(libraries) and V(gpu).
      type: str
    message:
      description: The cause and the remedy.
      type: str
notes:
  description: Findings that do not reject the wheel, such as a plug-in that cannot load. Like RV(problems).
  returned: when the file could be opened
  type: list
  elements: dict
unchecked:
  description: The keys of O(target) that are unknown.
  returned: when the file could be opened
  type: list
  elements: str
  sample: [glibcxx, cxxabi, libraries]
name:
  description: The distribution's normalised name.
  returned: when the file could be opened
  type: str
  sample: onnxruntime-gpu
version:
  description: The distribution's version.
  returned: when the file could be opened
  type: str
requires_python:
  description: Its Requires-Python, or an empty string.
  returned: when the file could be opened
  type: str
requires_dist:
  description: Its declared dependencies.
  returned: when the file could be opened
  type: list
  elements: str
gpu_architectures:
  description: The targets of its machine code (C(sm_)) and PTX (C(compute_)).
  returned: when the file could be opened
  type: list
  elements: str
  sample: [sm_53, sm_72, compute_72]
unpacked_size:
  description: The size of its files, in bytes.
  returned: when the file could be opened
  type: int
"""
