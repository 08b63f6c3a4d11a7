---
argument_specs:
  main:
    short_description: Set a Jetson's power mode, clocks and fan
    description: >-
      An unset variable changes nothing, unless C(boards_performance) is C(max). An empty string leaves the
      setting as it is, and stops checking it.
    options:
      jetson_perf_mode:
        description: >-
          The name of a power mode in the board's nvpmodel.conf, such as C(MAXN) or C(15W), or C(max) for the
          fastest one. Mode numbers are refused, because they differ between modules.
        type: str
      jetson_perf_clocks:
        description: >-
          C(true) pins the clocks to the mode's maximum at every boot, and C(false) undoes that. An old
          C(jetson_clocks) without C(--fan) also sets the fan to full speed.
        type: bool
      jetson_perf_fan:
        description: >-
          C(max) runs the fan at full speed, and C(auto) returns its control to JetPack.
        type: str
