"""The real workers keep the invariants under seeded faults, and would be caught if they did not."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

BROKEN = [
    "stale_workers_may_write",
    "checkpoint_moves_before_its_data",
    "rollbacks_cannot_be_undone",
    "erased_targets_are_lost",
    "erased_events_are_replayed",
    "old_generations_keep_what_is_erased",
    "saves_are_acknowledged_in_an_outage",
    "a_time_ends_at_the_first_later_stamp",
    "erasures_end_with_their_callers",
    "undone_undos_still_count",
    "forks_keep_what_is_erased",
    "the_past_misses_a_strand",
]
FAULTS = [
    "crashes before a write",
    "crashes after a write",
    "stalls",
    "outages",
    "stale commits refused",
    "batches delivered again",
    "events sent twice",
    "reads of a lagging history index",
    "clock jumps forward",
    "clock jumps back",
    "clocks skewed",
    "rollbacks by time across skewed clocks",
    "calls cancelled",
    "erasures that outlived their callers",
    "stores wiped",
    "commits refused for a bad event",
    "rebuilds",
    "rollbacks",
    "reverts",
    "erasures",
    "undos",
    "forks",
    "pasts laid over a live store",
]


def simulate(*options):
    """It has a process of its own, as it replaces the product's clock and fixes the hash seed."""
    command = [sys.executable, "-m", "tests.simulation", *options]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_three_hundred_seeds_of_faults_break_no_invariant():
    done = simulate("--seeds", "300", "--json")
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["runs"] == 300
    assert [fault for fault in FAULTS if counts.get(fault, 0) < 10] == []


@pytest.mark.slow
def test_a_broken_checkpoint_survival_or_erasure_rule_is_caught_and_its_seed_repeats_it():
    done = simulate("--broken", *BROKEN)
    failures = re.findall(r"FAILED (.*)\nRepeat: python -m tests.simulation (.*)", done.stderr)
    assert done.returncode == 1
    assert [repeat.split()[-1] for _, repeat in failures] == BROKEN, done.stderr
    assert not [violation for violation, _ in failures if violation.startswith("an error")]

    violation, repeat = failures[0]
    assert f"VIOLATED {violation}" in simulate(*repeat.split()).stdout


def test_a_replay_asks_no_model_about_what_a_fork_copied_unread():
    done = simulate("--seed", "1408")
    assert done.returncode == 0, done.stderr
