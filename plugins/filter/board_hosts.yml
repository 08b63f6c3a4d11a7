---
DOCUMENTATION:
  name: board_hosts
  short_description: The host pattern for the boards
  description:
    - An inventory without groups counts as boards. One without boards is an error, and so is an unknown tag.
  options:
    _input:
      description: The variable C(groups).
      type: dict
      required: true
    default:
      description: The pattern to return, instead of an error, if the group C(boards) is empty.
      type: str

EXAMPLES: |
  - name: Work on the boards
    hosts: "{{ groups | edgelab.boards.board_hosts }}"

RETURN:
  _value:
    description: A host pattern.
    type: str
