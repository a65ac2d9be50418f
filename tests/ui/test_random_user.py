"""Run short, seeded sequences of random actions on the main window."""

import pytest

from tests.support.random_user import run_random_user


@pytest.mark.slow
def test_random_actions_cause_no_failures(open_app):
    assert run_random_user(action_count=250, seed=0) == []


@pytest.mark.slow
def test_random_actions_cause_no_failures_on_large_dataset_paths(open_app):
    assert run_random_user(action_count=250, seed=2, force_large_dataset_paths=True) == []
