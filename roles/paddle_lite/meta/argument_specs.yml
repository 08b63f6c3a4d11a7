---
argument_specs:
  main:
    short_description: Install Paddle Lite
    description: >-
      Installs Paddle Lite into the shared venv on a 64-bit system, converts your models, and runs each one on
      the board. A model for which no input can be derived is only loaded. The venv stays on numpy 1, because
      Paddle Lite returns wrong numbers with numpy 2.
    options:
      paddle_lite_models:
        description: >-
          The Paddle inference models to install as C(/opt/edgelab/venv/opt/paddle_lite/models/NAME.nb). Give
          a list of C(.pdmodel) files, directories or C(paddle.jit.save) prefixes on the controller, or a
          dictionary of them by name. Conversion counts as a build. Paddle 3's JSON format is refused.
        type: raw
        default: []
      paddle_lite_version:
        description: >-
          The version or its tag, in quotes. The default is 2.12, or 2.13-rc for Python 3.8 to 3.10. Later
          Pythons are not supported.
        type: str
      paddle_lite_wheel:
        description: >-
          Your own wheel of Paddle Lite, as a file on the controller or a URL.
        type: str
      paddle_lite_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(paddle_lite_wheel). It is required for a URL.
        type: str
      paddle_lite_index:
        description: >-
          A package index that has a wheel of Paddle Lite for the board.
        type: str
      paddle_lite_from_source:
        description: >-
          Whether to build even on x86-64, which has official wheels. Only a build provides the C++ library.
        type: bool
        default: false
      paddle_lite_source:
        description: >-
          A git URL of a fork of Paddle Lite, or a source archive as a file on the controller or a URL.
        type: str
      paddle_lite_source_ref:
        description: >-
          The tag, branch or commit of Paddle Lite to build instead of the default one.
        type: str
      paddle_lite_source_sha256:
        description: >-
          The SHA-256 checksum of C(paddle_lite_source). It is required for a URL.
        type: str
      paddle_lite_arguments:
        description: >-
          More arguments for upstream's C(build_linux.sh), such as C(--with_cv=ON).
        type: raw
        default: []
      paddle_lite_packages:
        description: >-
          Further Debian packages for the board that builds Paddle Lite.
        type: list
        elements: str
        default: []
