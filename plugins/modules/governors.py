# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: governors
short_description: Set an RK3399's frequency governors, now and at every boot
description:
  - Changes only what is requested, and nothing on other boards. Each option is one of the kernel's
    governors, V(max), or V(stock) to restore the original.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  cpu:
    description: C(rk3399_perf_cpu_governor).
    type: str
  gpu:
    description: C(rk3399_perf_gpu_governor).
    type: str
  memory:
    description: C(rk3399_perf_memory_governor).
    type: str
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Run the CPU at full speed
  edgelab.boards.governors:
    cpu: performance
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
governors:
  description: The governor of each part.
  returned: on an RK3399
  type: dict
"""
