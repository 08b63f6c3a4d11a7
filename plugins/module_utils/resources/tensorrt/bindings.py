"""Before TensorRT 8.6, `tensorrt.nptype` uses numpy.bool, which numpy 1.24 removed.

JetPack 5 has such a TensorRT, and its onnxruntime wheels may require such a numpy, so pinning cannot help.
"""

import os
import re

from ...core.files import read_text, write_text


def repair_bindings(site_packages: str) -> None:
    """Apply 8.6's fix in `site_packages`. If the package is a symlink, leave the system's files unchanged."""
    package = os.path.join(site_packages, "tensorrt")
    init_path = os.path.join(package, "__init__.py")
    text, replacement_count = re.subn(r"\bnp\.bool\b", "np.bool_", read_text(init_path) or "")
    if not replacement_count:
        return
    if os.path.islink(package):
        system_package = os.path.realpath(package)
        os.unlink(package)
        os.mkdir(package)
        for name in set(os.listdir(system_package)) - {"__init__.py", "__pycache__"}:
            os.symlink(os.path.join(system_package, name), os.path.join(package, name))
    write_text(init_path, text)
