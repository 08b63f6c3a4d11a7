import ast
import subprocess
import sys

import pytest
from ansible.errors import AnsibleError
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.dependency_check import require_libraries

from tools.cache import CHECKOUT

STARTUP_MODULES = ["__init__.py", "core/__init__.py", "core/dependency_check.py"]
IMPORT_ON_OLD_PYTHON = """
import sys
import ansible.errors, packaging.requirements
sys.version_info = (3, 12, 3, "final", 0)
try:
    import plugins.plugin_utils.store.store
except ansible.errors.AnsibleError as error:
    print(error)
"""


def test_require_libraries_lists_missing_and_outdated_libraries_with_the_install_command(tmp_path):
    path = tmp_path / "my requirements.txt"
    path.write_text(
        "# A comment\nfilelock>=3\n\nansible-core>=999\npackaging>=999\nno-such-library>=1  # Why\n"
    )
    with pytest.raises(AnsibleError) as raised:
        require_libraries(path)
    assert "libraries ansible-core>=999, packaging>=999, no-such-library>=1. Run: " in str(raised.value)
    assert str(raised.value).endswith(f" -m pip install -r '{path}'")


def test_import_on_old_python_names_the_required_version():
    output = subprocess.check_output([sys.executable, "-c", IMPORT_ON_OLD_PYTHON], cwd=CHECKOUT, text=True)
    assert "requires Python 3.15 on the controller, but Ansible runs on Python 3.12 (" in output


@pytest.mark.parametrize("name", STARTUP_MODULES)
def test_startup_modules_parse_on_python_3_10(name):
    ast.parse((CHECKOUT / "plugins/plugin_utils" / name).read_text(), feature_version=(3, 10))
