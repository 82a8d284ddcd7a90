import math
from dataclasses import replace

import av
import numpy as np
import pytest

from edgehl.demo import audio, ground_truth
from edgehl.pipeline.score_stage import ScoreStage
from edgehl.records import Highlight, Span
from tests.support.daemon import Daemon, run_analyze, wait_until
from tests.support.score_graphic import SIZE, RenderedSource, render_luma

UPDATE_S = 305
QUIET_GOAL = Span(98.0, 99.2)  # of the synthetic match's last call, only this much is kept


def create_play(number, peak, score, **fields):
    play = Highlight(number, peak - 10, peak, peak + 6, score, ("excited_speech",), "final")
    return replace(play, **fields)


def run_stage(highlights=(), candidates=(), step_s=5, is_enabled=True, reversal_s=math.inf):
    """Return the last revision of each highlight by number, and the positions that were read."""
    source = RenderedSource(lambda t: render_luma(t, f"{int(UPDATE_S <= t < reversal_s)}-0"))
    stage, revisions = ScoreStage(), []
    stage.is_enabled = is_enabled
    for position in range(step_s, 601, step_s):
        stage.add_candidates(c for c in candidates if 0 <= position - c.peak - 12 < step_s)
        due = [h for h in highlights if 0 <= position - h.end < step_s]
        revisions += stage.process(due, position, source, is_last=position == 600)
    return {highlight.number: highlight for highlight in revisions}, source.positions


def test_the_goal_outranks_the_loudest_miss():
    plays = [create_play(1, 100, 1.0), create_play(2, 300, 0.5), create_play(3, 400, 0.6)]
    results, _ = run_stage(plays)
    assert [h.number for h in sorted(results.values(), key=lambda h: -h.score)] == [2, 1, 3]
    assert [h.number for h in results.values() if "score_change" in h.cues] == [2]
    assert results[3] == plays[2]


@pytest.mark.parametrize("step_s", [1, 5, 100])
def test_only_the_candidate_before_the_update_is_promoted(step_s):
    candidates = [create_play(n, peak, 0.15) for n, peak in enumerate((200, 270, 299, 330))]
    (goal,) = run_stage(candidates=candidates, step_s=step_s)[0].values()
    assert (goal.peak, goal.state, goal.thumbnail) == (299, "final", b"JPEG")
    assert goal.cues == ("excited_speech", "score_change")


def test_a_promoted_candidate_does_not_overlap_a_highlight():
    results, _ = run_stage([create_play(2, 324, 0.1)], [create_play(1, 300, 0.3, end=320)])
    assert "score_change" in results[1].cues
    assert results[1].end == results[2].start


def test_a_candidate_in_a_replay_gives_the_cue_to_the_replayed_highlight():
    goal = create_play(1, 270, 0.6, replays=(Span(285, 310),))
    (result,) = run_stage([goal], [create_play(2, 300, 0.4)])[0].values()
    assert (result.number, result.cues[-1]) == (1, "score_change")


def test_a_disallowed_goal_loses_the_cue_and_its_reversal_is_no_goal():
    plays = [create_play(1, 300, 0.5), create_play(2, 415, 0.6)]
    assert run_stage(plays, reversal_s=420)[0] == {1: plays[0], 2: plays[1]}


def test_a_change_without_a_recent_play_is_no_highlight():
    assert run_stage(candidates=[create_play(1, 200, 0.3)])[0] == {}


def test_nothing_is_decoded_without_a_candidate_or_when_disabled():
    assert run_stage() == ({}, [])
    assert run_stage(candidates=[create_play(1, 300, 0.3)], is_enabled=False) == ({}, [])


def write_quiet_goal(path):
    """Write the synthetic match's audio under a graphic that changes only after `QUIET_GOAL`."""
    samples, rate_hz = audio.render_soundtrack(ground_truth.DURATION_S), audio.RATE_HZ
    calm = samples[72 * rate_hz : 96 * rate_hz]
    samples = np.concatenate([samples[: round(QUIET_GOAL.end * rate_hz)], calm, calm])
    samples = samples[: len(samples) // rate_hz * rate_hz]
    with av.open(str(path), "w", "mpegts") as output:
        options = {"g": "1", "qmax": "6", "strict": "-1"}
        video = output.add_stream("mpeg2video", 1, options, width=SIZE[0], height=SIZE[1])
        sound = output.add_stream("mp2", rate_hz, layout="mono")
        for index, block in enumerate(samples.reshape(-1, rate_hz)):
            luma = render_luma(index, f"{int(index > QUIET_GOAL.end + 4)}-0")
            output.mux(video.encode(av.VideoFrame.from_ndarray(luma, "gray")))
            frame = av.AudioFrame.from_ndarray(block[np.newaxis], "flt", "mono")
            frame.sample_rate, frame.pts = rate_hz, index * len(block)
            output.mux(sound.encode(frame))
        output.mux(video.encode(None) + sound.encode(None))


@pytest.fixture
def quiet_goal(cached_file):
    return cached_file("quiet-goal.ts", write_quiet_goal)


def is_quiet_goal(bookmark):
    return bookmark["start"] < QUIET_GOAL.start < QUIET_GOAL.end < bookmark["end"]


def test_analyze_ranks_a_quietly_called_goal_first(quiet_goal):
    assert not any(map(is_quiet_goal, run_analyze(quiet_goal, "--video", "off")["bookmarks"]))
    *others, best = sorted(run_analyze(quiet_goal)["bookmarks"], key=lambda item: item["score"])
    assert is_quiet_goal(best) and "score_change" in best["cues"]
    assert others and all("score_change" not in other["cues"] for other in others)


def test_basketball_ignores_the_score(quiet_goal):
    bookmarks = run_analyze(quiet_goal, "--profile", "basketball")["bookmarks"]
    assert bookmarks and all("score_change" not in bookmark["cues"] for bookmark in bookmarks)


def test_the_daemon_ranks_a_quietly_called_goal_first(quiet_goal, tmp_path):
    with Daemon(tmp_path, "--input", quiet_goal) as daemon:
        daemon.wait_for_state("ended")
        wait_until(lambda: any(map(is_quiet_goal, daemon.list_bookmarks())))
        best, *others = daemon.list_bookmarks(order="score")
    assert is_quiet_goal(best) and (best["state"], best["cues"][-1]) == ("final", "score_change")
    assert others


def test_both_goals_of_the_synthetic_match_have_the_cue(match):
    bookmarks = run_analyze(match)["bookmarks"]
    assert ["score_change" in bookmark["cues"] for bookmark in bookmarks] == [True, False, True]


def test_the_real_goal_has_the_cue(corpus):
    bookmarks = run_analyze(corpus / "dev/footage/soccer-goal.mp4")["bookmarks"]
    (goal,) = [bookmark for bookmark in bookmarks if "score_change" in bookmark["cues"]]
    assert goal["start"] < 25 < goal["end"]
