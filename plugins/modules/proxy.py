# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: proxy
short_description: Send a board's apt and downloads through a proxy
description:
  - A proxy's password is kept in files that only root can read, so users' shells get only a proxy without
    one.
  - An option that is left out comes from the variable named beside it.
author: []
options:
  url:
    description: The proxy, with any login. Empty removes the managed settings. C(boards_proxy).
    type: str
  no_proxy:
    description: Hosts to reach directly. C(boards_no_proxy).
    type: list
    elements: str
  certificate:
    description: A CA certificate on the controller, for the board to trust. C(boards_proxy_ca).
    type: str
extends_documentation_fragment: edgelab.boards.attributes
"""

EXAMPLES = r"""
- name: Use the lab's proxy
  edgelab.boards.proxy:
    url: http://proxy.lab:3128
  become: true
"""

RETURN = r"""
extends_documentation_fragment: edgelab.boards.attributes
"""
