import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from mnemolog import Memory, MemoryConfig
from mnemolog.config.settings import Settings
from mnemolog.errors import ConfigError, MnemologWarning
from tests.support.cli import run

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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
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


def test_a_file_in_a_code_page_is_refused_as_a_guess_could_change_a_path(tmp_path):
    (tmp_path / "s.toml").write_text('timeout = 1\ndata = "Łódź"', encoding="cp1250")
    with pytest.raises(ConfigError, match=r"not Unicode text \(line 2\).*Save it as UTF-8"):
        MemoryConfig.load(tmp_path / "s.toml")


@pytest.mark.parametrize("empty", ["", "  "])
def test_an_empty_path_is_refused_and_fills_no_folder(tmp_path, monkeypatch, empty):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(f'data = "{empty}"')
    for attempt in (
        lambda: Memory(empty),
        lambda: MemoryConfig(data=empty),
        lambda: MemoryConfig.load("s.toml"),
        lambda: MemoryConfig(cluster={"redis": {"ca_file": empty}}),
        lambda: MemoryConfig(embedder={"path": empty}),
    ):
        with pytest.raises(ConfigError, match="is empty"):
            attempt()
    assert "is empty" in run("save", "x", "-s", "u", "--data", empty, exit_code=1).output
    assert [file.name for file in tmp_path.iterdir()] == ["s.toml"]


def test_mem0s_paths_follow_the_file_unless_they_name_no_file(tmp_path):
    text = '[external.options]\na = {path = ":memory:"}\nb = {path = "mem0"}'
    (tmp_path / "s.toml").write_text(text)
    options = MemoryConfig.load(tmp_path / "s.toml").external.options
    assert options == {"a": {"path": ":memory:"}, "b": {"path": tmp_path / "mem0"}}


@pytest.mark.parametrize(
    ("variable", "meant"),
    [
        ("MNEMOLOG_EMBEDER", "MNEMOLOG_EMBEDDER"),
        ("MNEMOLOG_SHORT_TERM_TTL", "MNEMOLOG_SHORT_TERM__TTL"),
        ("MNEMOLOG_TIMEOUT__SECONDS", "MNEMOLOG_TIMEOUT"),
        ("MNEMOLOG_CLUSTR__NAMESPACE", "MNEMOLOG_CLUSTER__NAMESPACE"),
    ],
)
def test_a_mistyped_variable_is_warned_of_without_its_value(monkeypatch, variable, meant):
    monkeypatch.setenv(variable, "hunter2")
    with pytest.warns(MnemologWarning, match=f"^{variable} is no setting.*mean {meant}\\?$"):
        assert MemoryConfig.load() == MemoryConfig()


@pytest.mark.parametrize("value", ['["owns", "drives"]', "owns,drives", "owns, drives,"])
def test_a_variable_sets_a_list(monkeypatch, value):
    monkeypatch.setenv("MNEMOLOG_FACTS__SINGLE_VALUED", value)
    monkeypatch.setenv("MNEMOLOG_PROJECTIONS", value)
    config = MemoryConfig.load()
    assert config.facts.single_valued == config.projections == ("owns", "drives")


def test_variables_stay_text_and_a_section_may_be_given_both_ways(monkeypatch):
    for name, value in {
        "EMBEDDER": "openai",
        "EMBEDDER__MODEL": "123",
        "EMBEDDER__API_KEY": "[1]",
        "CHAT": "gpt-4.1-mini",
        "WORKING": "false",
        "WORKING__TTL": "5",
        "CLUSTER__NEO4J__PASSWORD": "007",
        "CLUSTER__KAFKA__BOOTSTRAP_SERVERS": '["a:1", "b:2"]',
        "EXTERNAL__OPTIONS__LLM__PROVIDER": "ollama",
        "DATA": "",
    }.items():
        monkeypatch.setenv(f"MNEMOLOG_{name}", value)
    config = MemoryConfig.load()
    embedder, cluster = config.embedder, config.cluster
    assert (embedder.provider, embedder.model, config.chat.model) == (
        "openai",
        "123",
        "gpt-4.1-mini",
    )
    secrets = (embedder.api_key, cluster.neo4j.password)
    assert [each.get_secret_value() for each in secrets] == ["[1]", "007"]
    assert (config.working.enabled, config.working.ttl) == (False, 5)
    assert (cluster.kafka.bootstrap_servers, config.data) == ("a:1,b:2", Path(".mnemolog"))
    assert config.external.options == {"llm": {"provider": "ollama"}}


def test_a_type_checker_knows_every_setting_and_refuses_a_mistyped_one(tmp_path):
    assert list(Settings.__annotations__) == list(MemoryConfig.model_fields)
    (program := tmp_path / "program.py").write_text(
        "from mnemolog import MemoryConfig\n"
        "MemoryConfig(data='m', short_term=False, working={'ttl': 5}, embedder=None, chat='gpt')\n"
        "MemoryConfig(short_trem=False)\n"
    )
    command = [sys.executable, "-m", "mypy", program]
    found = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    [error] = [line for line in found.stdout.splitlines() if ": error:" in line]
    assert ":3:" in error and 'did you mean "short_term"' in error
