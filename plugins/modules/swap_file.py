# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: swap_file
short_description: Keep a swap file beside the swap that a board already has
description:
  - Creates, grows, shrinks, moves or removes one file, and turns it on at every boot. zram, other swap and
    /etc/fstab stay as they are.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  path:
    description: The file. C(swap_path).
    type: str
  size:
    description: All disk swap together, such as V(4G), V(auto) or V(0). C(swap_size).
    type: str
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Have 4 GB of disk swap
  edgelab.boards.swap_file:
    size: 4G
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
file_size:
  description: The size of the managed file in bytes.
  returned: success
  type: int
other_disk_swap:
  description: The bytes of other disk swap that counted towards the size.
  returned: success
  type: int
"""
