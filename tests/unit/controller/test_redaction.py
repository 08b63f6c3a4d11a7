"""Passwords and tokens of any characters, in every variable that takes a URL, reach no output."""

import base64
import dataclasses
import json
import random
import string
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest
from ansible.module_utils.secrets import mask_secrets
from ansible_collections.edgelab.boards.plugins.module_utils.core.commands import get_output_tail
from ansible_collections.edgelab.boards.plugins.module_utils.system.apt import parse_downloads, revert_mirrors
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.interpreter import ensure_interpreter
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.sources import Sources
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.errors import (
    collect_errors,
    serialize_errors,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.redaction import (
    redact_text,
    register_urls,
    strip_secrets,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.text import sanitize_values
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages.wheels import (
    WheelSource,
    ensure_wheel,
    get_pypi_index,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.fleet_page import render_fleet_page
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.outcome import Outcome
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.table import render_fleet_table
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.writer import (
    create_report,
    write_report,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings import parsing
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.desired_state import get_desired_state
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import DEFAULTS, Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.build import Source
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.host import HostRunState
from ansible_collections.edgelab.boards.plugins.plugin_utils.store import downloads
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.actions import fail_task
from rig.servers import serve_in_background

BOARDS = json.loads((Path(__file__).parents[1] / "formats/build_keys.json").read_text())["boards"]
FACTS = BOARDS["jetpack-4.6.1"]
# Every secret begins and ends with one of these, so any leaked end of it is found in any encoding.
MARKERS = ("zqxj", "wvkq")
CHARACTERS = string.punctuation * 2 + string.ascii_letters[::4] + "019 é密"
URL_TEMPLATES = (
    "http://me:{secret}@{host}/files/a.tar.gz",
    "http://{secret}@{host}/simple/",
    "http://{host}/t/{secret}/a.tar.gz",
    "http://{host}/{secret}",
    "http://{host}/a.whl?token={secret}",
    "http://me:{secret}@{host}",
)


class EchoHandler(BaseHTTPRequestHandler):
    """The origin server and the proxy of every request, so that none leaves this machine."""

    def do_GET(self):
        self.server.authorizations.append(self.headers["Authorization"])
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_CONNECT(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with serve_in_background(ThreadingHTTPServer(("127.0.0.1", 0), EchoHandler)) as http_server:
        http_server.host = f"127.0.0.1:{http_server.server_port}"
        http_server.status, http_server.authorizations = 404, []
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name.upper(), raising=False)
            monkeypatch.setenv(name, "127.0.0.1" if name == "no_proxy" else f"http://{http_server.host}")
        downloads._get_shared_client.cache_clear()
        yield http_server
        downloads._get_shared_client.cache_clear()


def create_secret(rng):
    return MARKERS[0] + "".join(rng.choices(CHARACTERS, k=rng.randrange(8))) + MARKERS[1]


def assert_no_secret(text, context):
    assert not any(marker in text.lower() for marker in MARKERS), (context, text[-2000:])


def find_sources(value):
    if isinstance(value, WheelSource | Source):
        return [value]
    if dataclasses.is_dataclass(value):
        value = list(vars(value).values())
    return [*find_sources(item) for item in value] if isinstance(value, list | tuple) else []


def use_variable(name, url, host, directory):
    """Plan every stack with the variable `name`, and fetch what has an address on `host`. Return the errors."""
    variables = {"boards_store": str(directory / "store"), name: url}
    if name == "boards_mirrors":
        variables[name] = {"https://upstream.invalid/": url}
    if f"{name}_sha256" in DEFAULTS and "a." in url:
        variables[f"{name}_sha256"] = "0" * 64
    settings, errors, sources = Settings(variables), [], []
    with collect_errors(errors):
        store, target = Store.from_settings(settings), Target.from_facts(FACTS)
        if name.startswith("boards_"):
            with collect_errors(errors):
                if host in str(proxy := get_desired_state("proxy", settings, {})["url"]):
                    downloads.download_file(proxy, directory / "download", "0" * 64)
            if get_pypi_index(settings):
                sources.append(WheelSource(requirement="a", index=get_pypi_index(settings)))
            if store.mirrors:
                sources.append(WheelSource(url="https://upstream.invalid/a.whl", name="a.whl"))
            if "conda" in name:
                ensure_interpreter("aarch64", settings)
        for recipe in RECIPES.values():
            with collect_errors(errors):
                plan = recipe.create_plan(FACTS, settings)
                sources += [source for source in find_sources(plan) if host in repr(source)]
        for source in sources[:1]:
            if isinstance(source, Source):
                Sources(settings).ensure_source(source)
            else:
                ensure_wheel(store, source, target, "cpu", None)
    return errors


def render_outputs(errors, directory):
    """Return the task results and the table, and everything that is stored under `directory`."""
    state = HostRunState("nano", errors=[*serialize_errors(error) for error in errors])
    outcomes = [Outcome.from_state(state)]
    report = create_report("site", outcomes, check_mode=False, notes=[])
    write_report(directory / "reports", report, render_fleet_page(report, outcomes))
    results = [sanitize_values(fail_task("nano", error)) for error in errors]
    files = [f"{path} {path.read_text(errors='replace')}" for path in directory.rglob("*") if path.is_file()]
    return "\n".join([*files, render_fleet_table(outcomes, False), json.dumps(results)])


def test_no_url_variable_leaks_a_secret(server, tmp_path, new_run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url_variables = []
    # A variable takes a URL if giving it one causes a request.
    for name in DEFAULTS:
        new_run()
        server.authorizations.clear()
        use_variable(
            name, f"http://{server.host}" + "/a.tar.gz" * ("proxy" not in name), server.host, tmp_path
        )
        url_variables += [name] if server.authorizations else []
    expected = ["boards_proxy", "boards_mirrors", "boards_pypi_index", "boards_conda_channel"]
    assert {*expected, "ort_build_wheel", "ort_build_index", "pycuda_source"} <= set(url_variables)
    for name in url_variables:
        rng = random.Random(name)
        for index, template in enumerate(URL_TEMPLATES):
            new_run()
            server.status, directory = rng.choice([200, 403, 404]), tmp_path / f"{name}-{index}"
            directory.mkdir()
            url = template.format(secret=create_secret(rng), host=server.host)
            errors = use_variable(name, url, server.host, directory)
            assert_no_secret(render_outputs(errors, directory), (name, url))


def test_a_password_of_any_characters_reaches_the_server_or_is_rejected(server, tmp_path):
    rng, accepted_count = random.Random(1), 0
    server.status = 200
    for password in ["a/b", "a#b", "a?b", "a@b", "100%", "[a b]", *(create_secret(rng) for _ in range(100))]:
        try:
            url = parsing.parse_url(f"http://me:{password}@{server.host}/a")
        except parsing.InvalidValueError:
            assert "@" in password or " #" in password
            continue
        downloads.download_file(url, tmp_path / "a", None)
        assert base64.b64decode(server.authorizations[-1].split()[1]).decode() == f"me:{password}"
        accepted_count += 1
    assert accepted_count > 90


def test_other_programs_output_is_redacted_in_any_encoding_and_after_truncation(new_run):
    rng = random.Random(2)
    for template in URL_TEMPLATES * 50:
        new_run()
        raw = template.format(secret=create_secret(rng), host=f"mirror{rng.randrange(10**6)}.lab")
        try:
            register_urls(url := parsing.parse_url(raw))
        except parsing.InvalidValueError:
            continue
        for text in (url, repr(url), quote(url, safe=":/@?#%"), f"fatal: '{url}/info/refs': 403"):
            assert_no_secret(redact_text(text), raw)
            assert redact_text(redact_text(text)) == redact_text(text)
            assert_no_secret(redact_text(get_output_tail(text + " x" * rng.randrange(270, 300))), raw)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at http://me:p@ss@proxy:3128/a.", "at http://***@proxy:3128/a."),
        ("'https://git.lab/s3cret/ubuntu/dists/x': 404", "'https://git.lab/***/ubuntu/dists/x': 404"),
        ("https://GIT.lab:443/s3cret/a-1.0.whl", "https://GIT.lab:443/***/a-1.0.whl"),
        ("https://cdn.example.org/a/b.whl?signature=1 failed", "https://cdn.example.org/a/b.whl?*** failed"),
        ("https://cdn.example.org/repository@v1/a", "https://cdn.example.org/repository@v1/a"),
        ("file:///srv/me@lab/a.whl", "file:///srv/me@lab/a.whl"),
    ],
)
def test_redaction_keeps_what_identifies_the_address(text, expected):
    register_urls({"https://github.com/": "https://git.lab/s3cret/ubuntu"})
    assert redact_text(text) == expected


def test_ansible_masks_secrets_in_its_verbose_output():
    Settings({"boards_proxy": "me:zqxj/1@proxy.lab:3128"}).get("boards_proxy", parsing.parse_proxy_url)
    Settings({"boards_pypi_index": "https://a.lab/wvkq/simple"}).get("boards_pypi_index", parsing.parse_url)
    assert_no_secret(mask_secrets("http://me:zqxj%2F1@proxy.lab:3128 https://a.lab/wvkq/simple/pip/"), "")


def test_manifests_omit_secrets_and_keep_checksums(tmp_path):
    commit = "0123456789abcdef" * 2
    register_urls(url := f"https://me:zqxj@git.lab/wvkq/{commit}/a.git")
    entry = Store(tmp_path).ensure_entry("pin", "a", lambda _: {"origin": url, "commit": commit})
    assert Store(tmp_path).get(entry.key).details == {
        "origin": "https://***@git.lab/***/***/a.git",
        "commit": commit,
    }


def test_recorded_debian_packages_have_their_upstream_urls():
    mirrors = {"http://deb.debian.org/debian/": "https://me:pw@mirror.lab/zqxj+1/debian"}
    listing = f"'https://me:pw@mirror.lab/zqxj%2b1/debian/pool/g%2b%2b.deb' g++_1.deb 1 SHA256:{'0' * 64}\n"
    url = parse_downloads(revert_mirrors(listing, mirrors))["g++"]["url"]
    assert url == "http://deb.debian.org/debian/pool/g%2B%2B.deb"


@pytest.mark.parametrize(
    "template",
    [
        "--extra-index-url https://mirror.test/t/{}/simple/",
        "--find-links https://mirror.test/{}",
        "a @ https://mirror.test/{}/a-1.tar.gz#sha256=00",
        "a @ git+https://mirror.test/{}/a.git@feature/b#subdirectory=c",
    ],
)
def test_recorded_requirements_hold_no_token_and_stay_distinct(template):
    rng = random.Random(template)
    lines = {template.format(quote(create_secret(rng), safe="@:;=+,!$&*")) for _ in range(100)}
    stripped = set(map(strip_secrets, lines))
    assert len(stripped) == len(lines)
    assert_no_secret(" ".join(stripped), template)
    assert all(line.endswith(template.partition("{}")[2]) for line in stripped)
    assert set(map(strip_secrets, stripped)) == stripped


def test_a_public_host_keeps_its_path_for_other_tools():
    line = "a @ git+https://github.com/team/a@v1"
    assert strip_secrets(line.replace("//", "//me:s3cret@")) == line
    assert "team" not in strip_secrets(line.replace("github.com", "github.com.test"))
