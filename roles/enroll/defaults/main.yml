---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The boards whose changed host key is accepted, as names, groups or patterns. Name only the boards
# that you have flashed, and pass it with `-e`, for one run.
# enroll_reflashed: []

# The boards that were enrolled under another inventory name and should get their present one. A
# changed host key is accepted from them too. Pass it with `-e`, for one run.
# enroll_renamed: []

# Existing accounts that `enroll` should manage as if it had created them, so that they can be
# locked and deleted. `all` means every listed student. Pass it with `-e`, for one run.
# enroll_adopt: []

# Public keys for the admin's account, or their files on the controller. The default is the key that
# ssh would use. The admin's keys are never removed.
enroll_keys:

# The password that replaces the factory password, for the admin's account and
# `enroll_factory_user`. If an image demands a new password at the first login, it gets this one,
# before the key login is tested.
enroll_new_password:

# `false` makes sshd refuse passwords for every account, and `true` undoes that. The change is
# reverted if a key login then fails. By default, sshd is not changed.
enroll_password_logins:

# The image's own account, such as Armbian's root, if it differs from `ansible_user`. `enroll` then
# creates `ansible_user` with sudo rights. Setting root's password with `enroll_new_password` also
# disables Armbian's first-login wizard and automatic root login.
enroll_factory_user:

# A dictionary that maps a listed student's name to `keys` and an initial `password`. A password
# that the account already has is kept. The password can be a hash from `openssl passwd -6`. A board
# gets only the students that its own list names.
enroll_students:

# The board's host name, or `keep`. The default is the inventory name up to its first dot, in lower
# case and with `-` for `_`, unless that name is an address.
enroll_hostname:

# `auto` replaces the image's host keys once after each flash, unless sshd has a certificate for
# them, and replaces a machine id that another board also has. `new` also replaces every machine id
# once, and `keep` replaces nothing.
# enroll_identity: "auto"
