# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: desktop
short_description: Boot with or without the desktop
description:
  - The setting applies from the next boot.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  enabled:
    description: False boots to the console, and true undoes that. C(base_desktop).
    type: bool
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Free the desktop's memory
  edgelab.boards.desktop:
    enabled: false
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
"""
