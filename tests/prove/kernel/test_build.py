"""A build of the build scenario's small source tree, under a memory limit and through a power cut."""

import re

from build.tests.harness import open_build_harness

DROP_IN_DIRECTORY = "/etc/systemd/system/edgelab-build-.service.d"


def test_a_build_resumes_after_a_power_cut_and_after_reaching_its_memory_limit(harness):
    harness.restore_state("base")
    board = harness.board
    board.run(f"""
        mkdir {DROP_IN_DIRECTORY}
        printf '[Service]\\nMemoryMax=250M\\nMemorySwapMax=0\\n' >{DROP_IN_DIRECTORY}/limit.conf
    """)
    with open_build_harness(harness.lab, ["3.9"], "aarch64") as builds:
        builds.group_variables.update(boards_build_swap=0, ansible_ssh_timeout=180)
        builds.request_flavour("board", 7)
        builds.reset_compile_controls("board", "hold", "exhaust-memory")
        board.run("sync")
        background_run = builds.start_playbook("board")
        background_run.wait_until(lambda: builds.is_blocked("board"))
        builds.restart_builder("board", background_run, power_cut=True)
        limit = board.run("cat /sys/fs/cgroup/system.slice/edgelab-build-*.service/memory.max").stdout
        assert int(limit) == 250 * 1024**2
        builds.unblock_compiles("board")
        run = background_run.wait_for_exit()

        assert run.rc == 0
        assert "lost power once" in run.get_row("board")
        assert "Memory ran out, and the build resumed with 1 job(s)" in run.get_row("board")
        # ccache runs the compiler again after a failed preprocessor, so there can be two kills.
        kills = board.run("dmesg | grep oom-kill:").stdout
        assert set(re.findall(r"constraint=(\w+).*,task=(\w+)", kills)) == {("CONSTRAINT_MEMCG", "cc1plus")}
        assert builds.get_installed_flavour("board") == 7
        board.run(f"rm -r {DROP_IN_DIRECTORY}")
        assert builds.list_stale_build_files("board") == ""
