import json
from html.parser import HTMLParser

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.fleet_page import (
    collect_findings,
    render_fleet_page,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.table import (
    Outcome,
    render_fleet_table,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.writer import (
    create_report,
    get_report_directory,
    write_report,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings

FATAL_ERROR = {"cause": "It broke.", "remedy": "Mend it."}
BUSY_ERROR = {"cause": "A student is using the RAM.", "remedy": "Run again later.", "busy": True}


def create_outcome(host="nano", problems=(), changed=False, facts=None, stacks=None, notes=(), **fields):
    return Outcome(host, facts or {}, stacks or {}, list(problems), list(notes), changed, **fields)


def render_page(*outcomes):
    return render_fleet_page(create_report("site", outcomes, check_mode=False), outcomes)


class ParsedPage(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.structure, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.structure.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def create_outcome_with_text(text):
    stack = {"version": text, "remark": text, "device": text, "proved": text, "extra": True}
    error = {"stack": text, "cause": text, "remedy": text, "log": text}
    facts = {"module": text, "jetpack": text}
    return create_outcome(text, [error], facts=facts, stacks={text: stack}, notes=[text], drift=[text])


@pytest.mark.parametrize(
    "text",
    ["<script>alert(1)</script>", '"><img src=x>', "' onclick='x", "</pre><!--", "&lt;", "{{ 7 * 7 }}"],
)
def test_markup_is_escaped_in_every_field(text):
    plain, marked = (
        ParsedPage(render_page(create_outcome_with_text("harmless"))),
        ParsedPage(render_page(create_outcome_with_text(text))),
    )
    assert marked.structure == plain.structure
    assert marked.text.count(text) == plain.text.count("harmless") > 10


def test_log_keeps_newlines_and_drops_control_characters():
    page = render_page(
        create_outcome(problems=[{**FATAL_ERROR, "log": "\x1b[01;31merror\x1b[0m\n\udcff\u202eend"}])
    )
    assert b"<pre>error\n  end</pre>" in page.encode()


@pytest.mark.parametrize(
    ("outcome", "label", "failed"),
    [
        (create_outcome(), "ok", False),
        (create_outcome(changed=True), "would change", False),
        (create_outcome(problems=[BUSY_ERROR], changed=True), "busy", False),
        (create_outcome(problems=[BUSY_ERROR], drift=["Swap is off."]), "DRIFT", True),
        (create_outcome(problems=[BUSY_ERROR, FATAL_ERROR], drift=["Swap is off."]), "FAILED", True),
    ],
)
def test_most_severe_state_takes_precedence(outcome, label, failed):
    assert render_fleet_table([outcome], check_mode=True).splitlines()[1].endswith(f"  {label}")
    assert outcome.failed is failed


def test_table_omits_empty_health_and_stack_columns():
    health = {"temperature_c": None, "disk_free_mb": 2048, "reboot_pending": False}
    assert render_fleet_table(
        [create_outcome("a", health=health, drift=["Swap is off."]), create_outcome("b", [BUSY_ERROR])], False
    ) == (
        "BOARD  MODULE  SYSTEM  RESULT  DISK FREE  REBOOT\n"
        "a      -       -       DRIFT   2.0 GB     no\n"
        "    drift:  Swap is off.\n"
        "b      -       -       busy    -          -\n"
        "    busy:   A student is using the RAM.\n"
        "    remedy: Run again later.\n"
        "\n"
        "0 of 2 fine, 1 failed, 1 busy."
    )
    assert "DISK" not in render_fleet_table([create_outcome()], False)


def test_failures_sort_first_and_equal_findings_are_merged():
    fleet = [
        create_outcome("fine"),
        create_outcome("slow", [BUSY_ERROR]),
        create_outcome("x", [{**FATAL_ERROR, "log": "why"}]),
        create_outcome("y", [FATAL_ERROR]),
    ]
    assert [(finding.state, finding.logs) for finding in collect_findings(fleet)] == [
        ("failed", {"x": "why", "y": ""}),
        ("busy", {"slow": ""}),
    ]
    rows = render_page(*fleet).split('<th scope="row">')[1:]
    assert [row.partition("<")[0] for row in rows] == ["x", "y", "slow", "fine"]


def test_report_directory_defaults_to_store_sibling(tmp_path):
    store = {"boards_store": str(tmp_path / "store")}
    assert get_report_directory(Settings(store), "site") == tmp_path / "reports/site"
    settings = Settings({**store, "boards_report_dir": str(tmp_path / "www")})
    assert get_report_directory(settings, "audit") == tmp_path / "www/audit"


def test_json_report_contains_each_board_state(tmp_path):
    write_report(tmp_path, create_report("audit", [create_outcome(drift=["Swap is off."])]), "page")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "report.json"]
    (board_report,) = json.loads((tmp_path / "report.json").read_text())["boards"]
    assert (board_report["host"], board_report["state"], board_report["drift"]) == (
        "nano",
        "drift",
        ["Swap is off."],
    )


def test_unwritable_directory_is_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ProvisioningError, match=r"cannot be written to .*file/site.*boards_report_dir"):
        write_report(tmp_path / "file/site", {}, "")
