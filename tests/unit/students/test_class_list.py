import csv
import io
import itertools
import random

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.desired_state import get_desired_state
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.students.class_list import ClassRow
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.students.roster import read_roster

GROUPS = {"all": ["nano-1", "nano-2", "orin"], "nanos": ["nano-1", "nano-2"]}


@pytest.fixture
def create_settings(tmp_path, new_run):
    def write_class_list(content, host="nano-1", **variables):
        new_run()
        path = tmp_path / "class.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings(
            {"groups": GROUPS, "inventory_hostname": host, "boards_students_file": str(path), **variables}
        )

    return write_class_list


@pytest.fixture
def parse_list(create_settings):
    return lambda content: read_roster(create_settings(content)).class_list


def test_every_saved_form_gives_the_same_rows(parse_list, create_key):
    rows = [
        ["username", "Grade", "key", "name", "uid", "boards"],
        ["ada", "1,5", f"{create_key(1)}\n{create_key(2)}", 'Lovelace, "Ada"', "20001", "nanos, orin"],
        ["0231045", "", create_key(3), "张伟", "", ""],
    ]
    expected = {
        "ada": ClassRow(
            "ada", (create_key(1), create_key(2)), 'Lovelace, "Ada"', 20001, frozenset(GROUPS["all"]), 0
        ),
        "0231045": ClassRow("0231045", (create_key(3),), "张伟", None, None, 0),
    }
    layouts = [
        rows,
        [['Edge AI; "spring", 2027'], [], *rows, [""] * 6, []],
        [
            [" User Name ", "", "SSH Key", "NAME", "UID", "Boards"],
            ["Ada ", *rows[1][1:]],
            rows[0],
            ['="0231045"', *rows[2][1:4]],
        ],
        [["", *row, ""] for row in rows],
    ]
    forms = itertools.product(
        layouts,
        ",;\t",
        ("\n", "\r\n", "\r"),
        ("utf-8", "utf-8-sig", "utf-16"),
        (csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    for layout, delimiter, line_end, encoding, quoting in forms:
        stream = io.StringIO()
        csv.writer(stream, delimiter=delimiter, lineterminator=line_end, quoting=quoting).writerows(layout)
        class_list = parse_list(stream.getvalue().encode(encoding))
        assert (class_list.rows, class_list.errors) == (expected, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("bo,ssh-ed25519 AAAAC3", "the key of bo contains a truncated"),
        ("bo,-----BEGIN OPENSSH PRIVATE KEY----- s3cret", "contains a private key"),
        ("bo,/etc/passwd", "neither a public key nor one file"),
        ("bo,keys/boo.pub", "the key of bo names keys/boo.pub, which is not a file"),
        ("Bo Li,KEY", "'Bo Li' is not an account name"),
        ("Total,,bo", "labels a summary"),
        (",KEY,Bo", "username is empty"),
        ("2.02701E+11,KEY,Bo", "wrote the username as the number"),
        ("bo,KEY,B:o", "name has a colon"),
        ("bo,KEY,B\xf6", "name is not in UTF-8"),
        ("bo,KEY,Bo,0", "uid '0' is not a regular user's"),
        ("bo,KEY,Bo,,nano-9", "matches no host"),
        ("bo,KEY,Li,Bo,,nano-1", "more cells than the header"),
        ('bo,KEY,"Bo', "quotes do not match"),
    ],
)
def test_invalid_row_is_named_and_affects_no_other(parse_list, create_key, row, cause):
    text = f"Title\nusername,key,name,uid,boards\nada,KEY\n{row}\ncy,KEY\n".replace(
        ",KEY", f",{create_key(1)}"
    )
    class_list = parse_list(text.encode("cp1252"))
    (error,) = class_list.errors
    assert "class.csv, line 4: " in error.cause and cause in error.cause and "s3cret" not in str(error)
    assert list(class_list.rows) == ["ada", "cy"] and class_list.skipped_names & {"bo", "total"}


def test_rows_that_share_a_username_or_uid_are_rejected_unless_identical(parse_list, create_key):
    rows = ["ada,{0}", "bo,{0},2000", "ADA,{1}", "cy,{0},2000", "dee,{0}", "dee,{0}"]
    class_list = parse_list("\n".join(["username,key,uid", *rows]).format(create_key(1), create_key(2)))
    assert [error.cause.partition(", ")[2] for error in class_list.errors] == [
        "lines 2 and 4: they differ, but have the username ada.",
        "lines 3 and 5: they differ, but have the uid 2000.",
    ]
    assert list(class_list.rows) == ["dee"] and class_list.skipped_names == {"ada", "bo", "cy"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("ada,x\n", "no header row"),
        (b"PK\x03\x04", "is a workbook"),
        ("username,key,Key", "two columns"),
    ],
)
def test_unusable_file_is_rejected_as_a_whole(parse_list, content, cause):
    with pytest.raises(ProvisioningError, match=cause):
        parse_list(content)


def test_key_cell_may_name_a_file_beside_the_list(parse_list, create_key, tmp_path):
    (tmp_path / "ada.pub").write_text(create_key(1))
    assert parse_list("username,key\nada,ada.pub").rows["ada"].keys == (create_key(1),)


def test_board_gets_its_rows_and_boards_students(create_settings):
    text = "username,key,boards\nada,,Nanos\nbo,,nano-1;orin\ncy,,\n"
    for host, expected in {"nano-2": ["tutor", "ada", "cy"], "orin": ["tutor", "bo", "cy"]}.items():
        settings = create_settings(text, host, boards_students=["tutor"])
        for kind in ("login_settings", "student_access"):
            assert get_desired_state(kind, settings, {})["students"] == expected


def test_no_student_is_silently_lost_from_a_mutated_list(parse_list, create_key):
    rng, header = random.Random(1), "username,key,name\n"
    rows = [f'{name},{create_key(name)},"Li, {name}"\n' for name in ("ada", "bo", "cy")]
    for _ in range(300):
        index = rng.randrange(len("bo,"), len(rows[1]))
        mutated = rows[1][:index] + rng.choice('",;\n\0\t é') + rows[1][index + rng.randrange(2) :]
        class_list = parse_list(header + rows[0] + mutated + rows[2])
        assert {"ada", "bo", "cy"} <= {*class_list.rows, *class_list.skipped_names}
