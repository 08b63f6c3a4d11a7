---
argument_specs:
  main:
    short_description: Give students their devices and tools
    description: >-
      A board that has students gets a login message, which C(~/.hushlogin) hides, and the command
      C(edgelab-jupyter). The playbook C(enroll) manages their accounts.
    options:
      boards_students_file:
        description: >-
          A class list on the controller, as a CSV file with the columns C(username) and C(key), and
          optionally C(name), C(uid) and C(boards). Its students are added to C(boards_students).
        type: str
      boards_student_devices:
        description: >-
          The devices that students may open: C(gpio), C(i2c), C(spi), C(serial), C(camera) and C(audio).
          C(i2c) includes the buses of the board's own chips. On a Jetson, C(serial) disables nvgetty, the
          login prompt on the header's UART. PWM also needs a pinmux setting. Deleting a device from the list
          revokes the access.
        type: list
        elements: str
        default: []
      boards_admins:
        description: >-
          The accounts other than C(ansible_user) that are expected to have sudo rights. C(enroll) and
          C(audit) report any other such account.
        type: list
        elements: str
        default: []
