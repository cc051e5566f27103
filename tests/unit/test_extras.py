"""The command for a missing extra fits the installation, and never fetches mnemolog by name."""

import json
import shlex
import subprocess
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest

from mnemolog import extras

ROOT = Path(__file__).parents[2]


def installed(monkeypatch, folder, origin):
    (folder / "METADATA").write_text(distribution("mnemolog").read_text("METADATA"))
    if origin:
        (folder / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(extras, "distribution", lambda name: PathDistribution(folder))
    words = shlex.split(extras.install_command("mcp"))
    return words[words.index("install") + 1 :]


def test_the_command_for_this_installation_runs():
    command = [*shlex.split(extras.install_command("server")), "--dry-run", "--no-deps"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Would install mnemolog" in done.stdout, done.stderr


@pytest.mark.parametrize("editable", [True, False])
def test_an_installation_from_a_folder_is_extended_from_it(monkeypatch, tmp_path, editable):
    (source := tmp_path / "my clone").mkdir()
    origin = {"url": source.as_uri(), "dir_info": {"editable": editable}}
    assert installed(monkeypatch, tmp_path, origin) == ["--editable"] * editable + [
        f"{source}[mcp]"
    ]


@pytest.mark.parametrize(
    "origin",
    [None, {"url": "file:///gone/mnemolog.whl"}, {"url": "https://x.test/m", "vcs_info": {}}],
)
def test_any_other_is_given_the_extras_own_packages(monkeypatch, tmp_path, origin):
    wanted = " ".join(installed(monkeypatch, tmp_path, origin))
    assert "mcp" in wanted and "uvicorn" in wanted and "mnemolog" not in wanted


def test_nothing_tells_a_user_to_install_by_the_name():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.*")]
    files += ROOT.glob("mnemolog/**/*.py")
    assert [file.name for file in files if b"mnemolog[" in file.read_bytes()] == []
