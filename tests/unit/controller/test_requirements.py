import re
from importlib import metadata

import yaml
from packaging.specifiers import SpecifierSet

from tools.cache import CHECKOUT


def test_every_install_route_demands_a_core_that_supports_the_controllers_python():
    """A14: pip installs ansible-core 2.19 to 2.21 on Python 3.15, where they crash."""
    (specifier,) = re.findall(r"(?m)^ansible-core(.*)", (CHECKOUT / "requirements.txt").read_text())
    assert yaml.safe_load((CHECKOUT / "meta/runtime.yml").read_text())["requires_ansible"] == specifier
    assert "pip install -r requirements.txt" in (CHECKOUT / "README.md").read_text()
    installed = metadata.version("ansible-core")
    assert list(SpecifierSet(specifier).filter(["2.19.15", "2.20.10", "2.21.7", installed])) == [installed]
    python = (CHECKOUT / ".python-version").read_text().strip()
    assert f"Programming Language :: Python :: {python}" in metadata.metadata("ansible-core").get_all(
        "Classifier"
    )
