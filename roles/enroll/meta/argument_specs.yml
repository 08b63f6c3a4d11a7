---
argument_specs:
  main:
    short_description: Prepare a freshly flashed board
    description: >-
      Records the host key, installs the admin's key, sets the host name and the clock, creates and locks the
      students' accounts according to the class list, and gives each board its own host keys. It follows your
      ssh configuration, and checks host keys even if C(host_key_checking) is off.
    options:
      enroll_reflashed:
        description: >-
          The boards whose changed host key is accepted, as names, groups or patterns. Name only the boards
          that you have flashed, and pass it with C(-e), for one run.
        type: list
        elements: str
        default: []
      enroll_renamed:
        description: >-
          The boards that were enrolled under another inventory name and should get their present one. A
          changed host key is accepted from them too. Pass it with C(-e), for one run.
        type: list
        elements: str
        default: []
      enroll_adopt:
        description: >-
          Existing accounts that C(enroll) should manage as if it had created them, so that they can be locked
          and deleted. C(all) means every listed student. Pass it with C(-e), for one run.
        type: list
        elements: str
        default: []
      enroll_keys:
        description: >-
          Public keys for the admin's account, or their files on the controller. The default is the key that
          ssh would use. The admin's keys are never removed.
        type: list
        elements: str
      enroll_new_password:
        description: >-
          The password that replaces the factory password, for the admin's account and C(enroll_factory_user).
          If an image demands a new password at the first login, it gets this one, before the key login is
          tested.
        type: str
        no_log: true
      enroll_password_logins:
        description: >-
          C(false) makes sshd refuse passwords for every account, and C(true) undoes that. The change is
          reverted if a key login then fails. By default, sshd is not changed.
        type: bool
      enroll_factory_user:
        description: >-
          The image's own account, such as Armbian's root, if it differs from C(ansible_user). C(enroll) then
          creates C(ansible_user) with sudo rights. Setting root's password with C(enroll_new_password) also disables
          Armbian's first-login wizard and automatic root login.
        type: str
      enroll_students:
        description: >-
          A dictionary that maps a listed student's name to C(keys) and an initial C(password). A password
          that the account already has is kept. The password can be a hash from C(openssl passwd -6). A board
          gets only the students that its own list names.
        type: dict
        no_log: true
      enroll_hostname:
        description: >-
          The board's host name, or C(keep). The default is the inventory name up to its first dot, in lower
          case and with C(-) for C(_), unless that name is an address.
        type: str
      enroll_identity:
        description: >-
          C(auto) replaces the image's host keys once after each flash, unless sshd has a certificate for
          them, and replaces a machine id that another board also has. C(new) also replaces every machine id
          once, and C(keep) replaces nothing.
        type: str
        default: auto
