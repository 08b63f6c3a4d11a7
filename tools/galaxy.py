"""Runs Ansible's publishing tools on the built tarball: `tools/dev python -m tools.galaxy COMMAND`."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tools.cache import CHECKOUT
from tools.pypi import ensure_venv
from tools.sanity import run_sanity_tests

# Not in the development environment, since galaxy-importer pins older releases of ansible-lint and attrs.
REQUIREMENTS = ("galaxy-importer==0.4.*", "antsibull-docs==2.*", "sphinx-ansible-theme")
# `make lint` runs ansible-lint on the same files with a stricter profile, and the importer only prints its output.
IMPORTER_CONFIG = "[galaxy-importer]\nrun_ansible_lint = false\ncheck_required_tags = true\n"
SITE_DIRECTORY = CHECKOUT / "build/site"
SPHINX_SETTINGS = {
    "project": "edgelab.boards",
    "html_title": "edgelab.boards reference",
    "html_theme": "sphinx_ansible_theme",
    "html_show_copyright": "0",
    "extensions": "sphinx_antsibull_ext",
    "pygments_style": "ansible",
    "highlight_language": "YAML+Jinja",
    # The pages refer to Ansible's own manual, whose index would have to be downloaded. `lint_docs` checks our links.
    "suppress_warnings": "ref.ref",
}


def get_program(name: str) -> Path:
    return ensure_venv("galaxy", *REQUIREMENTS, compile_bytecode=False) / "bin" / name


def build_collection(directory: Path) -> Path:
    """Build the tarball in `directory`, and return the collection directory into which it is unpacked there."""
    subprocess.check_output(["ansible-galaxy", "collection", "build", CHECKOUT], cwd=directory, input=b"")
    collection = directory / "ansible_collections/edgelab/boards"
    with tarfile.open(next(directory.glob("*.tar.gz"))) as tar:
        tar.extractall(collection)
    return collection


def run_importer(collection: Path) -> None:
    directory = collection.parents[2]
    config_path = directory / "galaxy-importer.cfg"
    config_path.write_text(IMPORTER_CONFIG)
    subprocess.run(
        [get_program("python"), "-m", "galaxy_importer.main", "--fail-on-error", *directory.glob("*.tar.gz")],
        cwd=directory,
        env={**os.environ, "GALAXY_IMPORTER_CONFIG": str(config_path)},
        check=True,
    )


def lint_docs(collection: Path) -> None:
    options = ["--plugin-docs", "--validate-collection-refs=self"]
    subprocess.run([get_program("antsibull-docs"), "lint-collection-docs", *options, collection], check=True)


def build_site(collection: Path) -> None:
    sources = collection.parents[2] / "rst"
    sources.mkdir(mode=0o700)
    options = ["--use-current", "--squash-hierarchy", "--fail-on-error", f"--dest-dir={sources}"]
    subprocess.run([get_program("antsibull-docs"), "collection", *options, "edgelab.boards"], check=True)
    shutil.rmtree(SITE_DIRECTORY, ignore_errors=True)
    settings = [f"--define={name}={value}" for name, value in SPHINX_SETTINGS.items()]
    options = ["--isolated", "--quiet", "--fail-on-warning", f"--doctree-dir={sources}/.doctrees", *settings]
    subprocess.run([get_program("sphinx-build"), *options, sources, SITE_DIRECTORY], check=True)
    print(f"The reference site is {SITE_DIRECTORY / 'index.html'}.")


COMMANDS = {"import": run_importer, "sanity": run_sanity_tests, "lint-docs": lint_docs, "site": build_site}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev python -m tools.galaxy", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    run_command = COMMANDS[parser.parse_args().command]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["ANSIBLE_COLLECTIONS_PATH"] = directory
        run_command(build_collection(Path(directory)))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
