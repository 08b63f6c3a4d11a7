# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: preflight
short_description: Report all of a board's errors before it is changed
description:
  - Checks the variables, the disk, dpkg, sudo and whether the board can run its stacks, then sets a clock
    that is behind. Sets the facts of M(edgelab.boards.board_facts).
author: []
extends_documentation_fragment: edgelab.boards.attributes.steps
"""

EXAMPLES = r"""
- name: Check the board
  edgelab.boards.preflight:
  become: true
"""
