# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: student_access
short_description: Give students a login message, edgelab-jupyter and devices
description:
  - Groups apply from each student's next login.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  students:
    description: Existing accounts. C(boards_students) and C(boards_students_file).
    type: list
    elements: str
  devices:
    description: Any of gpio, i2c, spi, serial, camera and audio. C(boards_student_devices).
    type: list
    elements: str
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Let a student use the pins
  edgelab.boards.student_access:
    students: [student]
    devices: [gpio, i2c]
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
"""
