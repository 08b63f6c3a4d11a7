# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: board_facts
short_description: Identify a board and the versions of its software
description:
  - Knows every Jetson from TX1 to Thor, RK3399 boards, and plain Debian or Ubuntu machines. Versions are
    read from the board itself.
  - If the board's Python is too old for this ansible-core, or missing, a private one is sent to /var/tmp.
author: []
extends_documentation_fragment: edgelab.boards.attributes.read_only
"""

EXAMPLES = r"""
- name: Identify the board
  edgelab.boards.board_facts:

- name: Show its CUDA
  ansible.builtin.debug:
    var: ansible_facts['board']['cuda']
"""

RETURN = r"""
ansible_facts:
  description: Contains the one fact C(board).
  returned: success
  type: dict
  contains:
    board:
      description: The board. A value is none if the board does not have the component.
      type: dict
      contains:
        family:
          description: V(jetson), V(rk3399) or V(generic).
          type: str
        module:
          description: Such as Jetson Orin NX.
          type: str
        model:
          description: The device tree's model string.
          type: str
        soc:
          description: Such as tegra210.
          type: str
        gpu_arch:
          description: The NVIDIA GPU's compute capability, such as 53.
          type: str
        l4t:
          description: Such as 32.7.1.
          type: str
        jetpack:
          description: None for an L4T release that is newer than the collection, unless its package says.
          type: str
        arch:
          description: The user land's, which may differ from the kernel's. V(aarch64), V(armv7l) or V(x86_64).
          type: str
        triplet:
          description: The multiarch directory's name.
          type: str
        kernel:
          description: The kernel's release.
          type: str
        os:
          description: Such as ubuntu.
          type: str
        os_version:
          description: Such as 18.04.
          type: str
        os_codename:
          description: Such as bionic.
          type: str
        glibc:
          description: Such as 2.27.
          type: str
        glibcxx:
          description: The newest GLIBCXX symbol version.
          type: str
        cxxabi:
          description: The newest CXXABI symbol version.
          type: str
        gcc:
          description: Such as 7.5.0.
          type: str
        python:
          description: The system Python, such as 3.6.
          type: str
        python_full:
          description: Its exact version, such as 3.6.9.
          type: str
        cuda:
          description: Such as 10.2.
          type: str
        cudnn:
          description: Such as 8.2.1.
          type: str
        tensorrt:
          description: Such as 8.2.1.
          type: str
        tensorrt_include:
          description: The directory of its headers.
          type: str
        tensorrt_lib:
          description: The directory of its libraries.
          type: str
        lacks_dla_compiler:
          description: Whether TensorRT cannot load because libnvdla_compiler.so is missing, on JetPack 6.
          type: bool
        opencv:
          description: The version of the packaged cv2 module, such as 4.8.0.
          type: str
        cores:
          description: The cores that a process may use.
          type: int
        cores_online:
          description: The cores that are online. A Jetson's power mode can switch some off.
          type: int
        cores_present:
          description: All cores, online or not.
          type: int
        memory_mb:
          description: All memory.
          type: int
        swap_mb:
          description: All swap, with zram.
          type: int
        disk_free_mb:
          description: Free space where the stacks go.
          type: int
"""
