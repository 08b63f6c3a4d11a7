# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: apt_packages
short_description: Install Debian packages without touching L4T or JetPack
description:
  - Simulates the installation, and rejects it if it would remove any package or upgrade one of L4T or
    JetPack. Needs no Python bindings for apt.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  packages:
    description: Packages that have to be installed. C(base_packages).
    type: list
    elements: str
  hold_boot_packages:
    description: Hold L4T's boot loader, kernel, initrd and core packages. C(base_hold_boot_packages).
    type: bool
  lock_timeout:
    description: Seconds to wait for a busy dpkg. C(boards_lock_timeout).
    type: int
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Install two tools
  edgelab.boards.apt_packages:
    packages: [git, htop]
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
missing:
  description: The packages that are still not installed, in check mode.
  returned: success
  type: list
  elements: str
"""
