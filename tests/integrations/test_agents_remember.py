import importlib
import re
import sys

import pytest

from mnemolog.errors import ConfigError
from mnemolog.extras import install_command
from tests.integrations.scripted.script import check_recall_and_rollback


@pytest.mark.parametrize("framework", ["langgraph", "openai_agents", "pydantic_ai", "openai"])
def test_a_second_process_recalls_the_first_until_a_rollback(framework, embedded):
    check_recall_and_rollback(framework, embedded)


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("langgraph", "langgraph"),
        ("langchain", "langchain"),
        ("openai_agents", "agents"),
        ("pydantic_ai", "pydantic_ai"),
        ("openai", "openai"),
        ("crewai", "crewai"),
    ],
)
def test_a_missing_framework_names_its_extra(module, package, monkeypatch):
    for name in list(sys.modules):
        if name.startswith((f"mnemolog.integrations.{module}", f"{package}.")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    extra = module.replace("_", "-")

    with pytest.raises(ConfigError, match=re.escape(install_command(extra))):
        importlib.import_module(f"mnemolog.integrations.{module}")
