# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: login_settings
short_description: Set open-file limits, the CUDA environment and access to the GPU
description:
  - The settings apply from each user's next login.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  open_files:
    description: The limit on open files, or 0 for the system's own. C(base_open_files).
    type: int
  cuda_environment:
    description: Put CUDA on every session's path and the loader's. C(base_cuda_environment).
    type: bool
  students:
    description: Existing accounts that join the GPU's groups. C(boards_students).
    type: list
    elements: str
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Let a student use the GPU
  edgelab.boards.login_settings:
    students: [student]
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
"""
