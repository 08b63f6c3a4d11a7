"""A lab that KEEP=1 keeps between runs, so that a long check can be run in parts."""

import os
from contextlib import contextmanager

from rig.lab import Lab


@contextmanager
def open_kept_lab(inventory, prepare_boards=lambda lab: None):
    """`prepare_boards` runs only when the boards are new."""
    lab, keep = Lab(inventory), os.environ.get("KEEP") == "1"
    try:
        if not (keep and lab.directory.exists()):
            lab.up()
            prepare_boards(lab)
        yield lab
    finally:
        if not keep:
            lab.down()
