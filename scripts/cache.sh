# shellcheck shell=bash
# Where scripts/setup keeps what it installs outside the system. rig/mailstack/sandbox.py agrees.
export cache=${XDG_CACHE_HOME:-$HOME/.cache}/postroom-rig
