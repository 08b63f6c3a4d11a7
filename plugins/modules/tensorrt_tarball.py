# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: tensorrt_tarball
short_description: Unpack, switch and remove TensorRT's tarballs
description:
  - Keeps each version in C(/opt/edgelab/tensorrt-releases), and registers its libraries with the loader. Nothing
    is copied into C(/usr).
  - The role C(tensorrt_layout) checks a tarball, uploads it and sets O(active). The playbook C(remove) deletes
    all versions.
author: []
options:
  active:
    description: The C(version), C(sha256) and C(unpacked) size of the tarball to use. Without it, none is active.
    type: dict
  keep:
    description: The other versions to keep. Without it, all are kept.
    type: list
    elements: str
attributes:
  check_mode:
    description: Reports what would be unpacked, switched and removed.
    support: full
  diff_mode:
    description: Lists the steps, and shows the loader's configuration files.
    support: full
"""

EXAMPLES = r"""
- name: Remove every TensorRT that came from a tarball
  edgelab.boards.tensorrt_tarball:
    keep: []
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
active:
  description: The active version, or none.
  returned: success
  type: str
  sample: 8.6.1.6
versions:
  description: The versions that are unpacked.
  returned: success
  type: list
  elements: str
"""
