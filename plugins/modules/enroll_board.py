# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: enroll_board
short_description: Make a fresh board one that site can manage
description:
  - Follows M(edgelab.boards.enroll_contact), and reads the variables of the enroll role.
author: []
extends_documentation_fragment: edgelab.boards.attributes.steps
"""

EXAMPLES = r"""
- name: Make a fresh board one that site can manage
  edgelab.boards.enroll_board:
  become: true
"""
