---
# What ansible-builder installs with this collection.
version: 1
dependencies:
  python: requirements.txt
  system: meta/bindep.txt
