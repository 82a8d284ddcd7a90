from tools.trials.kills import KillTrial


def test_no_published_bookmark_is_lost_to_sigkill(tmp_path, match):
    trial = KillTrial(tmp_path, tmp_path / "state", match, seed=2)
    for corrupt in (None, trial.truncate_segment, trial.zero_segment):
        trial.run_round(corrupt)
    trial.verify_final_state()
    assert trial.counts["bookmarks published"] and trial.counts["segments decoded"]
    assert trial.counts["recordings resumed"] == 2
