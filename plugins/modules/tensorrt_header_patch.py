# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: tensorrt_header_patch
short_description: Keep a copy of TensorRT's headers that compiles under -Werror=non-virtual-dtor
description:
  - Copies TensorRT's headers and gives a protected, non-virtual destructor to each class that the compiler
    warns about. Unlike a virtual destructor, this moves no vtable slot, which is checked before the copy is written.
  - Where a class cannot have that destructor, the warning is disabled within its header.
  - Fails on headers that were edited by hand in a way that shifts a vtable, and says how to restore them.
author: []
requirements:
  - g++
options:
  src:
    description:
      - The directory that contains C(NvInfer.h). It is never written.
      - Only C(Nv*.h), C(impl/Nv*.h) and the files of this directory that they include are copied.
    type: path
    required: true
  dest:
    description:
      - The directory of the copy. It is replaced entirely, so one that contains other files is rejected.
      - A failure leaves it unchanged.
    type: path
    required: true
  compiler:
    description: The g++ to run, as an absolute path or a name in the system's PATH.
    type: path
    default: g++
  include_dirs:
    description: Directories with the other headers that TensorRT needs, such as CUDA's.
    type: list
    elements: path
    default: [/usr/local/cuda/include]
attributes:
  check_mode:
    description: Runs the compiler and every check in a temporary directory, and leaves O(dest) unchanged.
    support: full
  diff_mode:
    description: Shows each header that changes. A new file is compared with its original.
    support: full
"""

EXAMPLES = r"""
- name: Keep patched TensorRT headers for a Paddle build
  edgelab.boards.tensorrt_header_patch:
    src: /usr/include/aarch64-linux-gnu
    dest: /home/lab/tensorrt/include
"""

RETURN = r"""
patched:
  description: The classes that warn in O(src) and no longer in O(dest), without namespaces, on every run.
  returned: success
  type: list
  elements: str
  sample: [IDimensionExpr, IPluginFactory]
silenced:
  description: The headers in which the warning had to be disabled.
  returned: success
  type: list
  elements: str
  sample: []
"""
