"""The indexes that a project's files may come from. A project keeps its index of origin."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ...module_utils.system.apt import apply_mirrors
from ..core.redaction import MASK, strip_secrets
from ..settings.settings import Settings
from ..state.run import compute_once_per_run, get_run_directory
from ..store.store import Store, compute_file_sha256
from .package_variables import read_package_lines
from .pins import Pin
from .requirements import Environment, RequestedPackages, compute_origin
from .wheels import get_pypi_index
lazy from ..store import downloads

PYPI = "https://pypi.org/simple"


class Index(NamedTuple):
    url: str
    # As for --find-links.
    is_flat: bool = False


class IndexFile(NamedTuple):
    pin: Pin
    is_yanked: bool
    # The index serves the wheel's METADATA at its URL with the suffix .metadata (PEP 658).
    has_metadata: bool


@dataclass
class Indexes:
    store: Store
    environment: Environment
    packages: RequestedPackages
    # boards_pypi_index, if it is set.
    configured: str | None = None
    # The URLs of the requirements with their credentials, by the same without.
    private_urls: frozendict[str, str] = frozendict()

    @classmethod
    def from_settings(
        cls, settings: Settings, environment: Environment, packages: RequestedPackages
    ) -> Indexes:
        has_urls = packages.options or any(item.url for item in packages.requirements + packages.constraints)
        lines = [*(lines or []) for lines in read_package_lines(settings).values()] if has_urls else []
        urls = {strip_secrets(token): token for line in lines for token in line.split() if "://" in token}
        return cls(
            Store.from_settings(settings), environment, packages, get_pypi_index(settings), frozendict(urls)
        )

    def list_indexes(self, allows_default: bool) -> list[Index]:
        """Return the indexes by priority. --index-url and --no-index exclude the default, unless `allows_default`."""
        options = self.packages.options
        urls = [] if options["--no-index"] else options["--extra-index-url"] + options["--index-url"][-1:]
        indexes = [*(Index(url, True) for url in options["--find-links"]), *map(Index, urls)]
        indexes = [index._replace(url=self.private_urls.get(index.url, index.url)) for index in indexes]
        if allows_default or not (options["--no-index"] or options["--index-url"]):
            indexes.append(Index(self.configured or PYPI))
        return indexes

    def list_files(
        self, project: str, previous: Pin | None, allows_default: bool
    ) -> Iterator[list[IndexFile]]:
        """Yield the files of `project` on each index that may supply it, given its `previous` pin."""
        indexes = self.list_indexes(allows_default)
        if previous and previous["origin"] != compute_origin(PYPI):
            origins = [index for index in indexes if compute_origin(index.url) == previous["origin"]]
            indexes = origins or [index for index in indexes if self._may_replace_origin(index, previous)]
            if not indexes:
                raise ProvisioningError(
                    f"{project} came from {previous.get('index', 'another index')}, and no configured index has "
                    f"its file {previous['name']}. A project of that name elsewhere may be someone else's.",
                    "Set boards_pypi_index to that index again. To change a package's index, remove the package "
                    "in one run, and add it in the next.",
                )
        return (self._read_index(index, project) for index in indexes)

    def _may_replace_origin(self, index: Index, previous: Pin) -> bool:
        """Return whether `index` has the identical file, or is one that the admin named for an unknown origin."""
        is_explicit = index.url != PYPI
        checksums = (previous["sha256"], *([""] if is_explicit else []))
        return (is_explicit and not previous["origin"]) or any(
            file.pin["name"] == previous["name"] and file.pin["sha256"] in checksums
            for file in self._read_index(index, previous["project"])
        )

    def _read_index(self, index: Index, project: str) -> list[IndexFile]:
        self.store.require_online("the Python dependencies of this set of stacks and packages")
        _require_unmasked(index.url)
        target, python_full = self.environment.target, self.environment.python_full
        origin, public_index = compute_origin(index.url), strip_secrets(index.url)
        return [
            IndexFile(
                Pin(
                    project=project,
                    version=str(package.version),
                    name=package.link.filename,
                    sha256=downloads.get_published_sha256(package.link) or "",
                    url=package.link.url_without_fragment,
                    index=public_index,
                    origin=origin,
                ),
                package.link.is_yanked,
                bool(package.link.dist_info_metadata),
            )
            for package in downloads.list_index_files(project, target, index.url, python_full, index.is_flat)
        ]

    def find_url(self, pin: Pin) -> str:
        """Return the address of `pin` with its credentials. The checksum makes any index that has it safe."""
        self.store.require_online(pin["name"] or pin["project"])
        if pin.get("is_direct"):
            return _require_unmasked(self.get_private_url(pin))
        url, indexes = pin.get("url", MASK), self.list_indexes(allows_default=True)
        has_moved = self.configured and pin["origin"] not in [compute_origin(index.url) for index in indexes]
        if MASK in url or has_moved:
            files = (file.pin for index in indexes for file in self._read_index(index, pin["project"]))
            matches = (f for f in files if f["name"] == pin["name"] and f["sha256"] in ("", pin["sha256"]))
            url = next((match["url"] for match in matches), url)
        if MASK in url:
            cause = f"The store is missing {pin['name']}, and no configured index has it."
            raise ProvisioningError(cause, "Set boards_pypi_index to the index that it came from.")
        return self._add_credentials(url, indexes)

    def get_private_url(self, pin: Pin) -> str:
        """Return the URL, with any credentials, that a requirement gives for `pin`."""
        url = self.packages.get_direct_urls()[pin["origin"]]
        return self.private_urls.get(url, url).partition("#")[0]

    def _add_credentials(self, url: str, indexes: list[Index]) -> str:
        parts = urlsplit(url)
        for index in (urlsplit(index.url) for index in indexes):
            is_same_server = (index.scheme, index.netloc.rpartition("@")[2]) == parts[:2]
            if is_same_server and index.username and apply_mirrors(url, self.store.mirrors) == url:
                return parts._replace(netloc=index.netloc).geturl()
        return url

    def get_download_path(self, pin: Pin) -> Path:
        """Return where `download_file` keeps `pin` for the rest of the run."""
        return get_run_directory() / "packages" / compute_digest([pin["origin"], pin["name"]]) / pin["name"]

    def download_file(self, pin: Pin) -> Path:
        """Download `pin` outside the store, which takes only verified files. Compute its checksum if it has none."""
        path = self.get_download_path(pin)

        def save_file() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            url = apply_mirrors(self.find_url(pin), self.store.mirrors)
            downloads.download_file(url, path.with_name("partial"), pin["sha256"] or None)
            path.with_name("partial").rename(path)

        compute_once_per_run(["download", str(path)], save_file)
        pin["sha256"] = pin["sha256"] or compute_file_sha256(path)
        return path

    def locate_file(self, pin: Pin) -> str:
        """Return the URL of this run's copy of `pin`, or else its original one."""
        path = self.get_download_path(pin)
        return path.as_uri() if path.exists() else self.find_url(pin)


def _require_unmasked(url: str) -> str:
    if MASK in url:
        cause = f"A board's record does not keep the token in {url}."
        raise ProvisioningError(cause, "Set python_env_packages again.")
    return url


def get_file_name(url: str) -> str:
    return Path(unquote(urlsplit(url).path)).name
