# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: enroll_contact
short_description: Check a fresh board's host key, and find a login
description:
  - Trusts an unknown host key once a login has worked, and a changed one only for C(enroll_reflashed).
    Changes nothing on the board but a password that has expired.
author: []
extends_documentation_fragment: edgelab.boards.attributes.steps
"""

EXAMPLES = r"""
- name: Check a fresh board's host key, and find a login
  edgelab.boards.enroll_contact:
"""
