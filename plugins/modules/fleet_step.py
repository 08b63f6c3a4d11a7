# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: fleet_step
short_description: Run one step of a role on the controller
description:
  - Internal to the collection's roles and playbooks. Its options may change in any release.
author: []
options:
  step:
    description: The step's name.
    type: str
    required: true
extends_documentation_fragment: edgelab.boards.attributes.steps
"""

EXAMPLES = r"""
# Use the roles or the playbooks.
"""
