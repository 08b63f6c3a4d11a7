import subprocess

from tools.cache import CHECKOUT
from tools.conda import ensure_conda_prefix

CHECK = """
import importlib, sys
assert sys.version_info[:2] == (3, 6)
for path in sys.argv[1:]:
    compile(open(path, "rb").read(), path, "exec")
    if "module_utils" in path:
        importlib.import_module(path[: -len(".py")].replace("/", "."))
"""


def test_board_code_imports_on_python_36_with_only_the_standard_library():
    patterns = ("module_utils/**/*.py", "**/on_board/*.py", "**/compile_wheel.py")
    sources = [
        path.relative_to(CHECKOUT) for pattern in patterns for path in CHECKOUT.glob(f"plugins/{pattern}")
    ]
    assert len(sources) > 50
    python = ensure_conda_prefix("python", ["python=3.6"]) / "bin/python"
    subprocess.run([python, "-BESc", CHECK, *sources], cwd=CHECKOUT, check=True)
