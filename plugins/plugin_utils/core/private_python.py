"""The Python that the collection installs on a board whose system Python is missing or too old."""

from ...module_utils.core import paths

# The newest Python with onnxruntime wheels for the glibc of Ubuntu 16.04.
PRIVATE_VERSION = "3.11"
PRIVATE_HOME = f"{paths.INTERPRETERS}/{PRIVATE_VERSION}"
PRIVATE_PYTHON = f"{PRIVATE_HOME}/bin/python3"
