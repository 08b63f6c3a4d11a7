---
argument_specs:
  main:
    short_description: Set an RK3399's frequency governors
    description: >-
      Each variable takes one of the kernel's governors, C(max) for the performance governor if the kernel has
      it, or C(stock) to restore the original one. An unset variable changes nothing, unless
      C(boards_performance) is C(max).
    options:
      rk3399_perf_cpu_governor:
        description: >-
          The governor of the CPU's two clusters.
        type: str
      rk3399_perf_gpu_governor:
        description: >-
          The governor of the Mali GPU.
        type: str
      rk3399_perf_memory_governor:
        description: >-
          The governor of the memory controller.
        type: str
