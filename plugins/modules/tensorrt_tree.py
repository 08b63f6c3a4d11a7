# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: tensorrt_tree
short_description: Gather JetPack's TensorRT into one TENSORRT_ROOT
description:
  - Keeps C(include), with the headers as M(edgelab.boards.tensorrt_header_patch) makes them, and C(lib), with
    symlinks to the system's TensorRT libraries and their version chains, without stubs.
  - Builds the tree again when TensorRT is upgraded, one of its headers changes, or the tree is modified.
  - A new tree replaces the old one atomically, after a program has been compiled, linked and run
    against it. A failure leaves the old tree intact.
author: []
requirements:
  - g++
options:
  root:
    description:
      - The directory of the tree, which only root may be able to write. One that contains other files is rejected.
      - When this changes, the tree at the previous root is removed.
    type: path
    default: /opt/edgelab/tensorrt
attributes:
  check_mode:
    description: Reports whether the tree would be built, and reports hand edits. The compiler does not run.
    support: full
  diff_mode:
    description: Lists the steps, and does not show the content of headers.
    support: partial
"""

EXAMPLES = r"""
- name: Create TENSORRT_ROOT
  edgelab.boards.tensorrt_tree:
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
root:
  description: The value for TENSORRT_ROOT.
  returned: success
  type: str
  sample: /opt/edgelab/tensorrt
version:
  description: The TensorRT that the tree was built from; none in check mode before the first build.
  returned: success
  type: str
  sample: 8.2.1
patched:
  description: The classes that needed the header patch.
  returned: success
  type: list
  elements: str
  sample: [IOutputAllocator]
"""
