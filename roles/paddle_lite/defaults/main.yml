---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The Paddle inference models to install as `/opt/edgelab/venv/opt/paddle_lite/models/NAME.nb`. Give
# a list of `.pdmodel` files, directories or `paddle.jit.save` prefixes on the controller, or a
# dictionary of them by name. Conversion counts as a build. Paddle 3's JSON format is refused.
# paddle_lite_models: []

# The version or its tag, in quotes. The default is 2.12, or 2.13-rc for Python 3.8 to 3.10. Later
# Pythons are not supported.
paddle_lite_version:

# Your own wheel of Paddle Lite, as a file on the controller or a URL.
paddle_lite_wheel:

# The SHA-256 checksum of `paddle_lite_wheel`. It is required for a URL.
paddle_lite_wheel_sha256:

# A package index that has a wheel of Paddle Lite for the board.
paddle_lite_index:

# Whether to build even on x86-64, which has official wheels. Only a build provides the C++ library.
# paddle_lite_from_source: false

# A git URL of a fork of Paddle Lite, or a source archive as a file on the controller or a URL.
paddle_lite_source:

# The tag, branch or commit of Paddle Lite to build instead of the default one.
paddle_lite_source_ref:

# The SHA-256 checksum of `paddle_lite_source`. It is required for a URL.
paddle_lite_source_sha256:

# More arguments for upstream's `build_linux.sh`, such as `--with_cv=ON`.
# paddle_lite_arguments: []

# Further Debian packages for the board that builds Paddle Lite.
# paddle_lite_packages: []
