"""The collection's paths on a board."""

HOME = "/opt/edgelab"
INTERPRETERS = HOME + "/python"
GENERATIONS = HOME + "/generations"
VENV = HOME + "/venv"
TENSORRT_TREE = HOME + "/tensorrt"

STATE = "/var/lib/edgelab"
RECORDS = STATE + "/records"
LOCK = STATE + "/lock"
SWAP_DIRECTORY = "/var/lib/edgelab-swap"
ARTIFACTS = "/var/cache/edgelab"
# Only root can create a file in /run, which is in memory.
CODE_CACHE = "/run/edgelab-code"

PROXY_ENVIRONMENT = "/etc/edgelab/proxy.env"
PROXY_APT_OPTIONS = "/etc/edgelab/proxy.apt.conf"

SYSTEM_PYTHON = "/usr/bin/python3"
CUDA = "/usr/local/cuda"
