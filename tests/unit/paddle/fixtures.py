"""Helper functions for Paddle's unit tests, scenario and integration tests."""

import subprocess

GIT_OPTIONS = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always")


def run_git(directory, *arguments):
    return subprocess.check_output(
        ["git", *GIT_OPTIONS, *map(str, arguments)], cwd=directory, text=True
    ).strip()


def create_repository(directory, *tags):
    run_git(directory, "init", "--quiet")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "--quiet", "--message=Source")
    for tag in tags:
        run_git(directory, "tag", tag)
    return directory


def keep_python_3_6(board):
    """Install an empty python3-dev on `board`: its 3.6 has headers, and Debian's package would install 3.9."""
    control = "Package: python3-dev\nVersion: 9\nArchitecture: all\nMaintainer: none\nDescription: empty\n"
    board.run(
        "mkdir -p /tmp/dev/DEBIAN && cat > /tmp/dev/DEBIAN/control && dpkg-deb -b /tmp/dev && dpkg -i /tmp/dev.deb",
        stdin=control,
    )
