---
argument_specs:
  main:
    short_description: Check a board before any change
    description: >-
      Reports all of a board's problems at once, before anything changes, and corrects a clock that is more
      than two minutes behind. Every role reads the variables that are listed here.
    options:
      boards_stacks:
        description: >-
          The stacks to install: C(onnxruntime), C(torch), C(tensorrt), C(paddle), C(paddle_lite), C(tvm),
          C(pycuda), C(onnx_tensorrt), C(torch2trt) and C(nccl). A stack that you delete from the list stays
          installed, and the table of boards marks it as extra.
        type: list
        elements: str
        default: []
      boards_device:
        description: >-
          C(auto) uses the best device that the board has, C(gpu) insists on a GPU, and C(cpu) never uses
          one.
        type: str
        default: auto
      boards_performance:
        description: >-
          C(max) selects the fastest power mode, pinned clocks and the performance governors, except where a
          C(jetson_perf) or C(rk3399_perf) variable is set. Full speed can overload a weak power supply.
        type: str
        default: unchanged
      boards_allow_reboot:
        description: >-
          Whether a board may reboot when a change needs it. Otherwise the board is reported as pending. If
          one board does not return within ten minutes, no further board reboots in that run.
        type: bool
        default: false
      boards_students:
        description: >-
          Students' account names, in addition to those in C(boards_students_file). C(enroll) creates the
          accounts, and C(site) adds them to the GPU's groups, video and render. Put a numeric name in quotes.
        type: list
        elements: str
        default: []
      boards_proxy:
        description: >-
          An HTTP proxy for apt and downloads on the boards, such as C(http://user:password@proxy.lab:3128).
          Write C(%) in the password as C(%25). Your own C(sudo apt) gets a proxy with a password only from
          apt 1.6.10, and only if the login has no space. An empty string removes the settings.
        type: str
      boards_no_proxy:
        description: >-
          The hosts that the boards reach without the proxy. apt matches only whole host names, and C(*)
          matches every host.
        type: list
        elements: str
        default: []
      boards_proxy_ca:
        description: >-
          A CA certificate on the controller, in PEM or DER format, that the boards should trust. An empty
          string removes it.
        type: str
      boards_store:
        description: >-
          The store's directory on the controller. The default is C(edgelab-boards/store) in the user's data
          directory.
        type: str
      boards_pypi_index:
        description: >-
          A package index for the controller to use in place of PyPI.
        type: str
      boards_conda_channel:
        description: >-
          The conda channel from which the controller downloads the private Python and build tools. To use a
          mirror of conda-forge, give its URL.
        type: str
        default: conda-forge
      boards_lock_timeout:
        description: >-
          How many seconds to wait for another program to release the dpkg lock.
        type: int
        default: 600
      boards_offline:
        description: >-
          Whether to install only from the store, on the controller and for apt. Preflight lists everything
          that is missing. A path in C(boards_files) or C(boards_models) that does not exist then refers to
          the bundle's copy.
        type: bool
        default: false
      boards_fetch_through_controller:
        description: >-
          Whether apt downloads through an SSH tunnel to the controller. By default, it does so if a board has
          no C(boards_proxy) and its own downloads fail. The tunnel lasts for one call, needs a one-time
          password, and reaches ports 80 and 443 and your mirrors, but not the controller's own services. sshd
          must allow TCP forwarding.
        type: bool
      boards_reboot_batch:
        description: >-
          How many boards may be rebooting at once.
        type: int
        default: 3
