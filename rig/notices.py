"""Gathers the licence texts that must go with a binary.

cargo-about and its like pick one text for each declared licence. That leaves out NOTICE files and
the terms of embedded fonts and data, so every such file of every linked crate is taken instead.
"""

import json
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from fixtures.binary import PROJECT

PREFACE = """\
postroom's binary holds the crates below, unchanged. The source of each, those under the Mozilla
Public License included, is published at crates.io under the name and version given here.
Where a crate comes with no licence file, the standard text of its licence applies; it is among
those that follow the list.

This software is based in part on the work of the Independent JPEG Group.
"""
NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
NOT_LINKED = {"benches", "examples", "resources", "tests"}


def write(folder: Path) -> None:
    """Write the notices of this system's binary."""
    listing = []
    holders = defaultdict(list)
    for crate in linked_crates():
        name = f"{crate['name']} {crate['version']}"
        authors = ", ".join(crate["authors"]) or f"the {crate['name']} authors"
        listing.append(f"{name}: {crate['license']}. By {authors}.")
        for file in notice_files(Path(crate["manifest_path"]).parent):
            holders[file.read_text("utf-8", "replace").strip()].append(f"{name} ({file.name})")
    sections = [PREFACE, "\n".join(listing)]
    sections += ["\n".join(["=" * 79, *names, "", text]) for text, names in holders.items()]

    folder.mkdir(exist_ok=True)
    (folder / "crates.txt").write_text("\n\n".join(sections) + "\n", "utf-8")
    toolchain = Path(_output("rustc", "--print=sysroot").strip())
    shutil.copy(toolchain / "share/doc/rust/COPYRIGHT-library.html", folder / "rust.html")


def linked_crates() -> list[dict[str, Any]]:
    """Cargo's record of each outside crate in the binary."""
    # `cargo metadata` alone would add those that only tests and unused features need.
    tree = ["--locked", "--package=postroom", "--edges=normal,no-proc-macro", "--prefix=none"]
    linked = {tuple(line.split()[:2]) for line in _output("cargo", "tree", *tree).splitlines()}
    crates = json.loads(_output("cargo", "metadata", "--locked", "--format-version=1"))["packages"]
    return [c for c in crates if c["source"] and (c["name"], f"v{c['version']}") in linked]


def notice_files(crate: Path) -> list[Path]:
    """The files of a crate that state terms, at any depth."""
    inside = (file.relative_to(crate) for file in crate.rglob("*") if file.suffix != ".rs")
    named = (file for file in inside if NOTICE.search(str(file)))
    files = (crate / file for file in named if file.parts[0] not in NOT_LINKED)
    return sorted(file for file in files if file.is_file())


def _output(*command: str) -> str:
    return subprocess.check_output(command, cwd=PROJECT, encoding="utf-8")
