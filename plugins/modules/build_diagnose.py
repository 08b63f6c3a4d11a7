# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: build_diagnose
short_description: Identify the cause of a failed build, installation or smoke test from its log
description:
  - Finds the first real error in a log of make, ninja, CMake, nvcc, pip, apt or Python, and gives a remedy.
  - Returns V(unknown) rather than guess. The log may be of any size, and is read as a stream.
author: []
options:
  log:
    description: The log of one failed attempt, on the host that the task runs on.
    type: path
    required: true
extends_documentation_fragment: edgelab.boards.attributes.read_only
"""

EXAMPLES = r"""
- name: Find out why the build failed
  edgelab.boards.build_diagnose:
    log: /home/lab/opencv/build.log
  register: diagnosis

- name: Show the remedy
  ansible.builtin.debug:
    msg: "{{ diagnosis.cause }}: {{ diagnosis.remedy }}"
"""

RETURN = r"""
cause:
  description: The kind of failure, or V(unknown). The collection's docs/reference/diagnosis.md lists them.
  returned: success
  type: str
  sample: tool_missing
line:
  description: The line with the cause, without colours, timestamp or URL credentials. Empty if there is no error.
  returned: success
  type: str
  sample: "sh: 1: patchelf: not found"
line_number:
  description: The number of that line, from 1. It is 0 if the log shows no error.
  returned: success
  type: int
  sample: 5210
remedy:
  description: How to fix the failure.
  returned: success
  type: str
  sample: patchelf is not installed, or not on PATH. Install it, then run again.
"""
