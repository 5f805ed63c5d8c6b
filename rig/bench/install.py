"""Installs the peers into the cache, each on its own, the first time that one is needed."""

import subprocess
import sys
from pathlib import Path

from mailstack.sandbox import CACHE


def from_pypi(name: str, version: str, extras: str = "") -> Path:
    """The path of the package's command."""
    folder = CACHE / "peers" / f"{name}-{version}"
    command = folder / "bin" / name
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", f"{name}{extras}=={version}"]
        subprocess.run(list(map(str, pip)), check=True)
    return command


def from_npm(name: str, version: str) -> Path:
    """The package's folder."""
    folder = CACHE / "peers" / f"{Path(name).name}-{version}"
    package = folder / "node_modules" / name
    if not package.exists():
        npm = ["npm", "install", "--silent", "--ignore-scripts", f"--prefix={folder}"]
        subprocess.run([*npm, f"{name}@{version}"], check=True)
    return package
