import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import chat

EXAMPLE = Path(__file__).parents[2] / "examples" / "decision_agent.py"


@pytest.mark.slow("cluster")
def test_the_decision_agent_uses_every_tier(backend, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    flag, place = backend.arguments()
    with chat.ChatServer() as server:
        settings = {
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "none",
            "MNEMOLOG_TIMEOUT": "120",
            f"MNEMOLOG_{flag.removeprefix('--').upper()}": place,
        }
        command = [sys.executable, EXAMPLE]
        ran = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)

    assert ran.stdout.splitlines() == [
        "0 earlier messages, 0 similar decisions, related: ['mining']",
        "Hold the price.",
        "2 earlier messages, 1 similar decisions, related: ['mining', 'user']",
        "Hold the price.",
        "advise bore on margin 2 times",
    ], ran.stderr
    first, second = (str(request["messages"]) for request in server.requests)
    assert "BELONGS_TO Industry mining" in first
    for recalled in ("Should we raise", "margin held", "user works at Acme", "type: pricing"):
        assert recalled in second
    with backend.open() as memory:
        decisions = memory.space("analyst").list(kinds=["decision"])
    assert [decision.feedback for decision in decisions] == [{"rating": 5}] * 2
