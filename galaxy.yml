---
namespace: edgelab
name: boards
version: 0.2.0
readme: README.md
authors:
  - The edgelab.boards maintainers
description: Provision Jetson and RK3399 boards with inference stacks that are built once, verified and smoke-tested.
license:
  - GPL-3.0-or-later
tags: [linux, jetson, rk3399, edge, onnxruntime, tensorrt]
# Galaxy demands this field, and the project has no public home yet.
repository: https://example.org/edgelab/boards
build_ignore:
  - .ansible
  - .ansible-lint
  - .ci
  - .config
  - .yamllint
  - .gitignore
  - .python-version
  - .*_cache
  - "*.tar.gz"
  - Makefile
  - benchmarks
  - build
  - molecule
  - pyproject.toml
  - tests/conftest.py
  - tests/prove
  - tests/unit
  - tools
