# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: jetson_performance
short_description: Set a Jetson's power mode, clocks and fan
description:
  - Changes only what is requested, and nothing on other boards. A mode that needs a reboot is reported as
    pending unless reboots are allowed.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  mode:
    description: A name from the board's nvpmodel.conf, or V(max). C(jetson_perf_mode).
    type: str
  clocks:
    description: Pin the clocks to the mode's maximum at every boot. C(jetson_perf_clocks).
    type: bool
  fan:
    description: V(max) or V(auto). C(jetson_perf_fan).
    type: str
  allow_reboot:
    description: Reboot if the mode needs it. C(boards_allow_reboot).
    type: bool
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Run at full speed
  edgelab.boards.jetson_performance:
    mode: max
    clocks: true
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
mode:
  description: The mode as read back from the board, if one was requested.
  returned: on a Jetson
  type: str
reboot_pending:
  description: Whether the requested mode waits for a reboot.
  returned: on a Jetson
  type: bool
"""
