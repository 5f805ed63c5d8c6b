"""Makes this system's wheel, archive and MCP bundle in target/dist, all around one binary.

Arguments go to `maturin build`. Without any, the binary is a release build.
"""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import notices
from fixtures.binary import PROJECT

VERSION = tomllib.loads((PROJECT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
NAME = f"postroom-{VERSION}-{platform.system()}-{platform.machine()}".lower()
IS_WINDOWS = sys.platform == "win32"
PROGRAM = "postroom.exe" if IS_WINDOWS else "postroom"
THIRD_PARTY = PROJECT / "third-party"


def wheel(out: Path, *options: str) -> Path:
    """Build the wheel in `out`, which holds no other."""
    notices.write(THIRD_PARTY)
    maturin = [sys.executable, "-m", "maturin", "build", f"--out={out}", *options]
    subprocess.run(maturin, cwd=PROJECT, check=True)
    (made,) = out.glob("*.whl")
    return made


def lay_out(wheel: Path, work: Path) -> Path:
    """Make the folder that the archive and the bundle hold."""
    folder = work / NAME
    shutil.copytree(THIRD_PARTY, folder / THIRD_PARTY.name)
    shutil.copytree(PROJECT / "docs", folder / "docs")
    for file in [*PROJECT.glob("*.md"), *PROJECT.glob("LICENSE-*")]:
        shutil.copy(file, folder)
    with zipfile.ZipFile(wheel) as packed:
        (binary,) = (name for name in packed.namelist() if name.endswith(f"/scripts/{PROGRAM}"))
        (folder / PROGRAM).write_bytes(packed.read(binary))
    (folder / PROGRAM).chmod(0o755)
    return folder


def archive(folder: Path, out: Path) -> Path:
    """Pack `folder` as this system's users expect."""
    kind = "zip" if IS_WINDOWS else "gztar"
    return Path(shutil.make_archive(str(out / NAME), kind, folder.parent, folder.name))


def bundle(folder: Path, out: Path) -> Path:
    """Add the manifest to `folder`, and have the official tool check and pack it."""
    manifest = json.loads((PROJECT / "packaging/manifest.json").read_text("utf-8"))
    manifest |= {"version": VERSION, "compatibility": {"platforms": [sys.platform]}}
    manifest["server"]["entry_point"] = PROGRAM
    start, program = manifest["server"]["mcp_config"], f"${{__dirname}}/{PROGRAM}"
    if IS_WINDOWS:
        start["command"] = program
    else:
        # Claude Desktop may unpack files without their modes (1.21459 on macOS does).
        start["command"] = "/bin/sh"
        start["args"][:0] = ["-c", 'chmod u+x "$0"; exec "$0" "$@"', program]
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2))

    made = out / f"{NAME}.mcpb"
    mcpb("pack", folder, made)
    return made


def mcpb(*arguments: str | Path) -> None:
    """Run the MCP bundle tool."""
    tool = PROJECT / "rig/node_modules/@anthropic-ai/mcpb/dist/cli/cli.js"
    subprocess.run(["node", tool, *arguments], check=True)


def main() -> None:
    """Make all three."""
    out = PROJECT / "target/dist"
    shutil.rmtree(out, ignore_errors=True)
    with tempfile.TemporaryDirectory() as work:
        folder = lay_out(wheel(out, *(sys.argv[1:] or ["--release"])), Path(work))
        archive(folder, out)
        bundle(folder, out)
    for file in sorted(out.iterdir()):
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file}")


if __name__ == "__main__":
    main()
