#!/bin/bash
# A fake of Paddle Lite's script: the same arguments, the same fresh tree at each start, the same outputs.
# It compiles a minimal C++ library. The Python package beside it is taken from a real wheel.
set -e
for argument in "$@"; do
    case $argument in
        --arch=*) arch=${argument#*=} ;;
        --python_version=*) python=${argument#*=} ;;
        --with_python=ON | --with_extra=* | --with_exception=*) ;;
        *) echo "Error: unsupported argument $argument" && exit 1 ;;
    esac
done
git submodule update --init --recursive
tree=build.lite.linux.$arch.gcc
rm -rf "$tree"
mkdir "$tree"
cd "$tree"
cmake .. -DPY_VERSION="$python"
make publish_inference -j4
