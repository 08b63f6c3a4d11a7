"""Makes the checkout importable as ansible_collections.edgelab.boards, here and in ansible subprocesses."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from ansible.utils.collection_loader._collection_finder import _AnsibleCollectionFinder

CHECKOUT = Path(__file__).resolve().parents[1]

collections = Path(tempfile.mkdtemp(prefix="edgelab-collections-"))
atexit.register(shutil.rmtree, collections)
symlink = collections / "ansible_collections/edgelab/boards"
symlink.parent.mkdir(parents=True)
symlink.symlink_to(CHECKOUT)
os.environ["ANSIBLE_COLLECTIONS_PATH"] = str(collections)
_AnsibleCollectionFinder(paths=[str(collections)])._install()
