"""Code that the Paddle and Paddle Lite recipes share. Paddle Lite's cmake files derive from Paddle's."""

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts

# 3.18 is the first with a wheel for aarch64. Paddle rejects 3.12 to 3.14, and cmake 4 rejects Paddle.
OLD_CMAKE, NEW_CMAKE = "cmake==3.18.4.post1", "cmake==3.28.4"
# The last step packages the wheel with these. Later setuptools rejects the setup scripts.
WHEEL_TOOLS = ("patchelf==0.17.2.1", "setuptools<66; python_version < '3.12'", "setuptools<80", "wheel<0.46")
# cmake searches for python3.X by that name, which is the system's: a venv before 3.9 has none.
FIND_PYTHON = """
headers=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
library=$(find "${headers%/include/*}/lib/" -maxdepth 2 -name "lib${headers##*/}.so" -print -quit || true)
"""
PYTHON_DEFINES = '-DPYTHON_EXECUTABLE="$PYTHON" -DPYTHON_INCLUDE_DIR="$headers" -DPYTHON_LIBRARY="$library"'
# The compilers go through ccache already. A second one would send the first to the helpers, which have none.
NO_NESTED_CCACHE = "-DCCACHE_PATH=OFF"
# The build installs protobuf and other dependencies into its tree, and DESTDIR would move them out of it.
MAKE = 'env -u DESTDIR make -j "$JOBS"'


def require_64_bits(title: str, facts: BoardFacts) -> None:
    if facts["arch"] not in ("aarch64", "x86_64"):
        raise ProvisioningError(
            f"{title} is supported on 64-bit systems, and this board's is {facts['arch']}.",
            "Flash an arm64 image, or remove the stack from this board.",
        )
