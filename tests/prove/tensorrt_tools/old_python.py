"""Lets a simulated board with Python 3.6 build."""

# That Python includes its headers. Debian's python3-dev would replace it with Python 3.9.
INSTALL_FAKE_PYTHON_DEV = r"""
set -e
mkdir -p /tmp/python3-dev/DEBIAN
printf 'Package: python3-dev\nVersion: 99\nArchitecture: all\nMaintainer: nobody\nDescription: fake\n' \
    > /tmp/python3-dev/DEBIAN/control
dpkg-deb --build /tmp/python3-dev /tmp/python3-dev.deb
dpkg --install /tmp/python3-dev.deb
"""
