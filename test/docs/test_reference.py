"""docs/reference is what the .td files say."""

import subprocess
import sys

from pages import ROOT


def contents_of(folder):
    return {page.name: page.read_text() for page in folder.iterdir()}


def test_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "reference.py", tmp_path], check=True)
    assert contents_of(ROOT / "docs" / "reference") == contents_of(tmp_path), (
        "run ./dev exec python scripts/reference.py"
    )
