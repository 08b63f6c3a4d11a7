"""sudo, apt and dpkg print Chinese messages, from Debian's translations."""

import pytest
from trust.tests.runs import create_host_alias, run_on_hosts, run_with_inventory

# The images omit translations, so extract them from the packages.
SET_CHINESE_LOCALE = """
set -e
cd "$(mktemp -d)"
apt-get -qq download sudo apt libapt-pkg6.0 dpkg coreutils libc-l10n locales
for deb in *.deb; do dpkg-deb --extract "$deb" files; done
mkdir -p /usr/share/locale /usr/lib/locale
cp -r files/usr/share/locale/zh_CN /usr/share/locale
I18NPATH=files/usr/share/i18n localedef --no-archive -i zh_CN -f UTF-8 zh_CN.UTF-8
printf 'LANG=zh_CN.UTF-8\\nLANGUAGE=zh_CN:zh\\nLC_ALL=zh_CN.UTF-8\\n' >/etc/default/locale
echo 第一章 >/mnt/usb/论文
"""
SWAP_PATH = "/mnt/usb/交换 空间/交换"
WINDOWS_INVENTORY = f"""# 实验室
[boards]
{{board}} swap_size="16 MB"
[boards:vars]
swap_path = {SWAP_PATH}
base_packages = Tree\uff0cmake
boards_students = student,
boards_performance = MAX
base_cuda_environment = Yes
"""
NORMALIZED_VARIABLES = {
    "swap_size": "16M",
    "swap_path": SWAP_PATH,
    "base_packages": ["tree", "make"],
    "boards_students": ["student"],
    "boards_performance": "max",
}


@pytest.fixture(scope="module", params=["nano", "orin"])
def board(request, lab, ssh):
    name = request.param
    lab[name].run(SET_CHINESE_LOCALE)
    assert "需要密码" in ssh(name).run("sudo -n true").stderr
    assert "无法定位软件包" in ssh(name).run("apt-get --simulate install no-such-package").stderr
    return name


def test_each_input_error_reports_its_remedy(lab, board):
    cases = {
        "no_password": ({"ansible_become_password": ""}, "-K"),
        "wrong_password": ({"ansible_become_password": "不对"}, "The sudo password is wrong."),
        "no_sudo": ({"ansible_user": "student"}, "Use an account that may run sudo"),
        "no_package": ({"base_packages": "no-such-package"}, "apt has no package no-such-package"),
        "taken": ({"swap_path": "/mnt/usb/论文"}, "/mnt/usb/论文 exists and is not a managed swap file."),
    }
    hosts = {name: create_host_alias(lab, board, **variables) for name, (variables, _) in cases.items()}
    rejected_run = run_on_hosts(lab, hosts, "--tags=base")
    errors = {name: rejected_run.get_error_text(name) for name in cases}
    assert {name: errors[name] for name, (_, fragment) in cases.items() if fragment not in errors[name]} == {}


def test_windows_inventory_is_equivalent_to_normalized_inventory(lab, board):
    inventory = lab.directory / "主机 清单.ini"
    inventory.write_text(WINDOWS_INVENTORY.format(board=board), newline="\r\n")
    first_run = run_with_inventory(lab, inventory, "--skip-tags=stacks")
    assert (first_run.rc, first_run.boards[board]["changed"]) == (0, True)
    assert SWAP_PATH.replace(" ", "\\040") in lab[board].run("tree --version && cat /proc/swaps").stdout
    second_run = run_on_hosts(lab, {board: NORMALIZED_VARIABLES}, "--skip-tags=stacks")
    assert (second_run.rc, second_run.boards[board]["changed"]) == (0, False)
