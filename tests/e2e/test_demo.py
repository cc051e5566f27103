import os

import pytest

from tests.support.cli import run, run_json


def test_the_demo_answers_goes_wrong_recovers_and_rebuilds():
    found = run_json("demo")
    first, later = ("\n".join(found[name]) for name in ("prompt", "later_prompt"))
    assert all(words in first for words in ("allergic to peanuts", "Fahrenheit", "Thursday"))
    assert "Fahrenheit" not in later.partition("</profile>")[0]
    assert later.rfind("Thursday evenings") < later.rindex("moved to Mondays")
    assert found["answers"]["What am I allergic to?"] == "dinner-3"
    assert (found["wrong_answer"], found["culprit"]) == ("seat", "crm-sync")
    assert found["right_answer"] == "conference-3"
    assert found["same_answers"]
    assert found["verified"]


def test_the_demo_runs_without_its_model_and_says_why_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER__PATH", str(tmp_path / "no-model"))
    result = run("demo")
    assert "The answers are the same" in result.stdout
    assert result.stderr.count("no-model") == 1


def test_the_demo_leaves_a_folder_in_use_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "not empty" in run("demo", "--data", tmp_path, exit_code=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.cluster
@pytest.mark.slow
def test_the_demo_runs_on_a_cluster():
    found = run_json("demo", "--cluster", "--config", os.environ["TEST_CLUSTER_CONFIG"])
    assert (found["wrong_answer"], found["right_answer"]) == ("seat", "conference-3")
    assert found["same_answers"] and found["verified"]


def test_the_demo_says_where_to_get_a_cluster():
    assert "run demo --cluster" in run("demo", "--cluster", exit_code=1).stderr
