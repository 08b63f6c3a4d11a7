"""TVM leaves a CPU kernel as plain loops on one core, unless it is tuned on the board. This needs no board."""

import math
from typing import Any

import tvm
from tvm import s_tir

# 4 rows of 16 floats take half of an ARMv8 core's vector registers.
ROWS, LANES = 4, 16
# Less work than this is done before another core has woken up.
LEAST_PARALLEL_WORK = 4096
_SPATIAL, _REDUCTION = 0, 2


def schedule_kernels(module: Any) -> None:
    for name, function in module.functions_items():
        if isinstance(function, tvm.tirx.PrimFunc):
            try:
                module[name] = _scheduled(function)
            except s_tir.ScheduleError:
                print(f"{name.name_hint} keeps its plain loops.")


def _scheduled(function: Any) -> Any:
    schedule = s_tir.Schedule(function, error_render_level="none")
    if not isinstance(function.body, s_tir.SBlockRealize):
        return function
    root = schedule.get_sblock(function.body.block.name_hint)
    blocks = schedule.get_child_blocks(root)
    if not all(_is_plain_nest(schedule, block) for block in blocks):
        return function
    for block in blocks:
        consumers = schedule.get_consumers(block)
        # Padding that was inlined into a reduction would put a branch in its innermost loop.
        feeds_one_map = len(consumers) == 1 and not _reduces(schedule, consumers[0])
        is_result = any(
            schedule.get(block).same_as(schedule.get(each)) for each in schedule.get_output_blocks(root)
        )
        if feeds_one_map and not is_result and not _reduces(schedule, block):
            schedule.compute_inline(block)
    for block in schedule.get_child_blocks(root):
        _spread(schedule, block)
    return schedule.mod["main"]


def _kinds(schedule: Any, block: Any) -> list[int]:
    return [int(variable.iter_type) for variable in schedule.get(block).iter_vars]


def _reduces(schedule: Any, block: Any) -> bool:
    return _REDUCTION in _kinds(schedule, block)


def _is_plain_nest(schedule: Any, block: Any) -> bool:
    """One loop of a known length for each axis. Sorts and scans are written otherwise."""
    loops, kinds = schedule.get_loops(block), _kinds(schedule, block)
    known = all(isinstance(schedule.get(loop).extent, tvm.tirx.IntImm) for loop in loops)
    return known and len(loops) == len(kinds) and set(kinds) <= {_SPATIAL, _REDUCTION}


def _spread(schedule: Any, block: Any) -> None:
    def length(loop: Any) -> int:
        return int(schedule.get(loop).extent)

    def split(loop: Any, longest: int) -> list[Any]:
        return schedule.split(loop, [None, math.gcd(length(loop), longest)])

    loops = dict(zip(schedule.get_loops(block), _kinds(schedule, block), strict=True))
    spatial = [loop for loop, kind in loops.items() if kind == _SPATIAL and length(loop) > 1]
    summed = [loop for loop, kind in loops.items() if kind == _REDUCTION]
    if not spatial or math.prod(map(length, loops)) < LEAST_PARALLEL_WORK:
        return
    units = [loop for loop, kind in loops.items() if kind == _SPATIAL and length(loop) == 1]
    if not summed or len(schedule.get(block).writes) > 1:
        schedule.reorder(*units, *spatial, *summed)
        # LLVM vectorises the last loop by itself.
        schedule.parallel(schedule.fuse(*spatial[:-1] or spatial))
        return
    # A tile of sums stays in registers for the whole reduction.
    spatial[-1], lanes = split(spatial[-1], LANES)
    rows = []
    if len(spatial) > 1:
        spatial[-2], *rows = split(spatial[-2], ROWS)
    schedule.reorder(*units, *spatial, *summed, *rows, lanes)
    tiles = schedule.fuse(*spatial)
    schedule.reverse_compute_at(schedule.cache_write(block, 0, "global"), tiles)
    schedule.parallel(tiles)
    schedule.vectorize(lanes)
    for loop in rows:
        schedule.unroll(loop)
    schedule.decompose_reduction(block, summed[0])
