import json

import pytest

from mnemolog.producers.importers import read_items


@pytest.fixture
def write(tmp_path):
    """Writes bytes, text, or a value as JSON (a list as lines, for a .jsonl name)."""

    def write(name, content):
        if isinstance(content, list) and name.endswith(".jsonl"):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, list | dict):
            content = json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda name, content, **options: list(read_items(write(name, content), **options))
