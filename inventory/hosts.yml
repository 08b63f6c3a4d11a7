---
# An example lab. Put in your own boards, then run:
#   ansible-playbook -k edgelab.boards.enroll
#   ansible-playbook -K edgelab.boards.site
# docs/variables.md lists every variable.
boards:
  hosts:
    nano-[01:04]:
      # pip needs it on JetPack 4.
      base_packages: [ca-certificates, python3-distutils]
    orin-1:
      # ansible_host: 192.168.1.50
      boards_stacks: [onnxruntime, tensorrt]
    firefly-[1:2]:
      ansible_user: firefly
  vars:
    ansible_user: lab
    boards_stacks: [onnxruntime]
    # Full speed can overload a weak power supply, such as a Nano's micro-USB.
    # boards_performance: max
    # boards_allow_reboot: true
    # boards_students_file: class.csv
    # boards_proxy: http://proxy.lab:3128
    # python_env_packages: [pillow]
    # swap_size: 4G

# Machines that help with builds. They get no swap, power or account changes.
# build_hosts:
#   hosts:
#     workstation:
