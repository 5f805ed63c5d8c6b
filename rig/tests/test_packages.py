"""The wheel, the archive and the bundle work outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pytest

import package
from fixtures.binary import PROJECT
from fixtures.talk import Command, Talk, bare
from mailstack.stack import Stack
from tests.assistant import received

UVX = [str(Path(sys.executable).with_name("uvx")), "--offline", f"--python={sys.executable}"]
# A phrase from each kind of notice: ours, a crate's, its NOTICE, its fonts, and Rust's.
NOTICES = {
    "LICENSE-MIT": ["The postroom authors"],
    "LICENSE-APACHE": ["Apache License"],
    "third-party/crates.txt": ["Mozilla Public License Version 2.0", "(NOTICE)", "LICENSE_FOXIT"],
    "third-party/rust.html": ["Rust Standard Library"],
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return package.wheel(tmp_path_factory.mktemp("dist"), "--profile=dev", "--compression-level=1")


@pytest.fixture(scope="module")
def folder(wheel: Path) -> Path:
    folder = package.lay_out(wheel, wheel.parent)
    # Packing a debug build's symbols would take most of the time.
    subprocess.run(["strip", folder / "postroom"], check=True)
    return folder


@pytest.fixture(scope="module")
def extension(folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The bundle, unpacked as Claude Desktop leaves it."""
    extension = tmp_path_factory.mktemp("desktop") / "Claude Extensions"
    package.mcpb("unpack", package.bundle(folder, folder.parent), extension)
    return extension


def test_the_wheel_runs_through_uvx(wheel: Path, tmp_path: Path) -> None:
    postroom = [*UVX, f"--from={wheel}", "postroom"]
    assert_demo_runs(postroom, tmp_path)
    with zipfile.ZipFile(wheel) as packed:
        packed.extractall(tmp_path, [name for name in packed.namelist() if ".dist-info/" in name])
    assert_has_notices(next(tmp_path.glob("*.dist-info/licenses")))

    # A host must not be pointed into a cache.
    installed = run([*postroom, "install", "cursor"], tmp_path)
    assert "uv tool install postroom" in installed.stderr
    assert not (tmp_path / ".cursor").exists()


def test_the_archive_runs(folder: Path, tmp_path: Path) -> None:
    shutil.unpack_archive(package.archive(folder, tmp_path), tmp_path)
    assert_demo_runs([tmp_path / package.NAME / "postroom"], tmp_path)
    assert_has_notices(tmp_path / package.NAME)


def test_the_bundle_is_valid_and_runs(extension: Path, tmp_path: Path) -> None:
    package.mcpb("validate", extension / "manifest.json")
    assert_demo_runs([extension / "postroom"], tmp_path)
    assert_has_notices(extension)


@pytest.mark.parametrize("unattended", [False, True])
def test_a_filled_in_form_sends_files_from_each_folder(
    extension: Path, stack: Stack, unattended: bool, tmp_path: Path
) -> None:
    alice, bob = stack.user(), stack.user()
    folders = [tmp_path / "My Papers", tmp_path / "a:b, c"]
    for number, folder in enumerate(folders):
        folder.mkdir()
        (folder / f"{number}.txt").write_text("text")
    login = ["address", "password", "imap", "smtp", "ca_file"]
    answers: dict[str, object] = {f: alice.environment()[f"POSTROOM_{f.upper()}"] for f in login}
    answers |= {
        "folders": list(map(str, folders)),
        "send_to": bob.address,
        "unattended": unattended,
    }

    with desktop(extension, answers, tmp_path) as talk:
        assert ("_meta" not in talk.tools()["send_email"]) == unattended
        files = [{"path": str(file)} for folder in folders for file in folder.iterdir()]
        talk.call("send_email", to=[bob.address], subject="Both", body="Here", attachments=files)
    assert [file.name for file in received(bob, "Both").files] == ["0.txt", "1.txt"]


@pytest.mark.parametrize("no_folders", [None, [], [""], ""])
def test_blank_fields_leave_the_safe_defaults(
    extension: Path, no_folders: object, tmp_path: Path
) -> None:
    answers: dict[str, object] = {"address": "someone@gmail.com", "password": "secret"}
    if no_folders is not None:
        answers |= {"folders": no_folders, "access": "", "imap": " ", "unattended": False}
    with desktop(extension, answers, tmp_path) as talk:
        tools = talk.tools()
    assert tools["send_email"]["_meta"]["anthropic/requiresUserInteraction"]
    assert "save_attachment" not in tools


def test_placeholders_that_a_host_leaves_in_count_as_blank(extension: Path, tmp_path: Path) -> None:
    start = json.loads((extension / "manifest.json").read_text())["server"]["mcp_config"]
    env = start["env"] | {"POSTROOM_ADDRESS": "someone@gmail.com"}
    ended = subprocess.run(
        [
            start["command"],
            *(word.replace("${__dirname}", str(extension)) for word in start["args"]),
        ],
        env=bare(tmp_path, env),
        input="",
        capture_output=True,
        text=True,
    )
    assert "POSTROOM_PASSWORD: it is not set" in ended.stderr


def test_the_listings_name_real_settings_and_this_version() -> None:
    server = json.loads((PROJECT / "packaging/server.json").read_text())
    cargo = tomllib.loads((PROJECT / "Cargo.toml").read_text())["workspace"]["dependencies"]
    crates = [crate for crate in cargo.values() if "path" in crate and "version" in crate]
    assert {item["version"] for item in [server, *server["packages"], *crates]} == {package.VERSION}

    settings = (PROJECT / "crates/postroom/src/settings/environment.rs").read_text()
    for listing in (PROJECT / "packaging").glob("*.json"):
        for variable in re.findall(r'"POSTROOM_\w+"', listing.read_text()):
            assert variable in settings


def desktop(extension: Path, answers: Mapping[str, object], home: Path) -> Talk:
    """Start the bundle from its form, as Claude Desktop does, after losing its mode."""
    (extension / "postroom").chmod(0o600)
    script = Path(__file__).with_name("desktop.mjs")
    start = json.loads(subprocess.check_output(["node", script, extension, json.dumps(answers)]))
    return Talk([start["command"], *start["args"]], home, start["env"]).greet()


def run(command: Command, home: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=home, env=bare(home), capture_output=True, text=True)


def assert_demo_runs(postroom: Command, home: Path) -> None:
    demo = run([*postroom, "demo"], home)
    assert demo.returncode == 0, demo.stderr
    assert "It arrived whole" in demo.stdout


def assert_has_notices(folder: Path) -> None:
    for name, phrases in NOTICES.items():
        text = (folder / name).read_text()
        assert [phrase for phrase in phrases if phrase not in text] == [], name
