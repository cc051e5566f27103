from datetime import timedelta
from pathlib import Path

import pytest

from mnemolog import Memory, MemoryConfig
from mnemolog.errors import ConfigError

TOML = """
# Réglages
data = "memory"
working = false
embedder = "none"
[short_term]
ttl = 60
max_messages = 5
"""


def test_the_defaults_are_the_documented_ones():
    config = MemoryConfig()
    assert (config.short_term.ttl, config.short_term.max_messages) == (1800, 50)
    assert (config.short_term.token_budget, config.long_term.token_budget) == (4000, 1000)
    assert (config.working.ttl, config.query_retention) == (3600, 30 * 86400)
    assert MemoryConfig(working={"ttl": timedelta(minutes=2)}).working.ttl == 120


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved_and_from_any_folder(tmp_path, encoding):
    file = tmp_path / "settings.toml"
    file.write_text(TOML, encoding=encoding, newline="\r\n")
    config = MemoryConfig.load(file)
    assert (config.data, config.working.enabled) == (tmp_path / "memory", False)
    assert (config.short_term.ttl, config.embedder.provider) == (60, "none")


def test_variables_override_the_file_and_arguments_override_both(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mnemolog.toml").write_text(TOML, encoding="utf-8")
    monkeypatch.setenv("MNEMOLOG_SHORT_TERM__TTL", "90")
    monkeypatch.setenv("MNEMOLOG_WORKING__TTL", "5")
    monkeypatch.setenv("MNEMOLOG_SEMANTIC", "off")
    monkeypatch.setenv("MNEMOLOG_TIMEOUT", "1")
    config = MemoryConfig.load(timeout=2)
    assert (config.short_term.ttl, config.short_term.max_messages) == (90, 5)
    assert (config.working.enabled, config.working.ttl) == (False, 5)
    assert (config.semantic.enabled, config.timeout) == (False, 2)
    assert MemoryConfig().short_term.ttl == 1800


def test_a_folder_is_embedded_whatever_the_environment_says(tmp_path, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_CLUSTER__NAMESPACE", "elsewhere")
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    with Memory(tmp_path) as memory:
        assert memory.status().profile == "embedded"
        assert "vectors" not in memory.status().projections


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"short_term": {"ttl": -1}}, "short_term.ttl"),
        ({"shortterm": False}, "shortterm"),
        ({"embedder": "magic"}, "embedder"),
        ({"embedder": 7}, "embedder"),
        ({"cluster": {"redis": {"urll": "redis://:hunter2@x"}}}, "cluster.redis.urll"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(settings, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        MemoryConfig(**settings)
    assert "hunter2" not in str(raised.value)


def test_a_missing_or_malformed_file_is_a_clear_error(tmp_path):
    with pytest.raises(ConfigError, match="No such file"):
        MemoryConfig.load(tmp_path / "absent.toml")
    (tmp_path / "bad.toml").write_text("data = 1\nttl == 2")
    with pytest.raises(ConfigError, match="line 2"):
        MemoryConfig.load(tmp_path / "bad.toml")


def test_false_turns_a_model_off_as_it_does_a_tier():
    assert MemoryConfig(embedder=False) == MemoryConfig(embedder=None) != MemoryConfig()
