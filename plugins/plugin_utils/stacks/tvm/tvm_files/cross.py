"""What both compilers share: the board's CPU, and its linker."""

import subprocess
from pathlib import Path
from typing import Any

import tvm

from .model_folder import Json, refuse

UNSUPPORTED = "Replace what it names, or run this model with onnxruntime."


def board_target(board: Json) -> Any:
    """LLVM only logs a CPU that it does not know, and compiles for another."""
    wanted = board["target"]
    known = tvm.target.codegen.llvm_get_cpu_archlist(tvm.target.Target({**wanted, "mcpu": "generic"}))
    if wanted["mcpu"] not in map(str, known):
        refuse(f"LLVM knows no CPU {wanted['mcpu']} for {wanted['mtriple']}. Correct tvm_cross_cpu.")
    return tvm.target.Target(wanted, host=wanted)


def export(compiled: Any, board: Json, folder: Path) -> None:
    def link(library: str, objects: list[str]) -> None:
        subprocess.run([*board["linker"], "-o", library, *objects], check=True)

    compiled.export_library(str(folder / "model.so"), fcompile=link)
