#!/bin/bash
# A fake of onnxruntime's build.sh: the same flags and outputs, from four small files.
exec python3 "$(dirname "$0")/tools/build.py" "$@"
