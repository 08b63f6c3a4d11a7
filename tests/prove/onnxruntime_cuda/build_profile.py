"""The processor time and peak memory of a build, from the logs that the scripts in on_board/ write."""

import re
from collections import Counter
from dataclasses import dataclass

COMPILERS = {"CUDA": "nvcc", "CXX": "C++", "C": "C++", "ASM": "C++"}
WORST_FILE_COUNT = 5


@dataclass(frozen=True)
class Command:
    kind: str
    path: str
    seconds: float
    peak_bytes: int


def parse_commands(log: str) -> list[Command]:
    """A resumed build repeats some commands from ccache, so the slowest run of each is kept."""
    commands = [
        Command(COMPILERS.get(kind, kind), path, float(user) + float(system), int(kilobytes) * 1024)
        for kind, path, user, system, kilobytes in map(str.split, log.splitlines())
    ]
    return list({command.path: command for command in sorted(commands, key=lambda c: c.seconds)}.values())


def parse_steps(log: str) -> Counter[str]:
    """Return the seconds of each step: its heading in `log` precedes the output of bash's `times`."""
    steps: Counter[str] = Counter()
    for name, times in re.findall(r"== (.*), with .*\n([^=]*)", log):
        steps[name] += round(sum(int(m) * 60 + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times)))
    return steps


def format_profile(commands: list[Command], steps: Counter[str]) -> str:
    kinds = {kind: [c for c in commands if c.kind == kind] for kind in ("nvcc", "C++", "link")}
    rows = {f"{kind}, {len(group)} files": sum(c.seconds for c in group) for kind, group in kinds.items()}
    # The commands above are the compile step.
    rows |= {f"step {name}": seconds for name, seconds in steps.items() if name != "compile"}
    lines = [
        f"{name:<26}{seconds:7.0f} s {seconds / sum(rows.values()):6.1%}" for name, seconds in rows.items()
    ]
    for kind, group in kinds.items():
        for command in sorted(group, key=lambda c: -c.peak_bytes)[:WORST_FILE_COUNT]:
            name = command.path.rpartition("/onnxruntime/")[2]
            lines.append(f"{kind:<5}{command.peak_bytes >> 20:6} MiB {command.seconds:5.0f} s  {name}")
    return "\n".join(lines)
