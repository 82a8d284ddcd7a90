"""A long replay between logo wipes, which keeps the score overlay and starts late."""

from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.ingest.libav_gop_reader import LibavGopReader
from edgehl.media.libav import get_origin_s, open_media
from edgehl.pipeline.gated_video import CHILD_IDLE_TIMEOUT_S
from edgehl.pipeline.video_stage import VideoStage
from edgehl.records import Highlight, Span
from edgehl.video.score_change import ScoreChange, ScoreTracker
from tests.support.clips import make_clip
from tools.video.editing import Shot, write_broadcast

GOAL = Highlight(1, 1.0, 4.0, 10.0, 0.8, ("excited_speech",), "final")
REPLAY_START, REPLAY_END, DURATION_S = 36, 78, 84


@pytest.fixture
def create_stage(cached_file):
    shots = [Shot(make_clip(seed), 12) for seed in range(3)]
    shots += [Shot(make_clip(seed, True), 14, "cut" if seed else "zoom") for seed in range(3)]
    shots.append(Shot(make_clip(4), 6, "zoom"))
    path = cached_file("late-replay.mkv", lambda path: write_broadcast(path, shots))
    with open_media(str(path)) as container:
        origin_s = get_origin_s(container)

    def create_video_stage(mode="gated", highlights=(GOAL,)):
        reader = LibavGopReader(path, origin_s)
        stage = VideoStage(VideoSettings(mode), DetectionSettings("soccer"), reader, None)
        for highlight in highlights:
            stage.add_highlight(highlight)
        return stage

    return create_video_stage


def list_children():
    return set(Path("/proc/thread-self/children").read_text().split())


def test_the_replay_is_attached_from_few_frames_whatever_the_timing_of_calls(create_stage):
    stage = create_stage()
    goal = stage.finish_recording(DURATION_S).highlights[-1]
    (replay,) = goal.replays
    assert (replay.start, replay.end) == approx((REPLAY_START, REPLAY_END), abs=1)
    assert stage.get_counters()["pictures_decoded"] < 0.1 * 25 * DURATION_S
    stage = create_stage()
    revisions = [h for position in range(DURATION_S) for h in stage.advance_to(position).highlights]
    assert {revision.state for revision in revisions} == {"provisional"}
    assert stage.finish_recording(DURATION_S).highlights == (goal,)


def test_the_child_process_exits_when_it_is_idle(create_stage):
    stage, other_children = create_stage(), list_children()
    stage.advance_to(300)
    assert len(list_children() - other_children) == 1
    stage.advance_to(301 + CHILD_IDLE_TIMEOUT_S)
    assert list_children() <= other_children


@pytest.mark.parametrize("mode", ["gated", "continuous"])
def test_a_promoted_candidate_is_revised_with_its_replay(create_stage, mode, monkeypatch):
    changes = iter([[ScoreChange(Span(8, 12))]])
    monkeypatch.setattr(ScoreTracker, "add_samples", lambda *_: next(changes, []))
    stage = create_stage(mode, highlights=())
    stage.add_candidates((replace(GOAL, score=0.2),))
    revisions = [h for position in range(DURATION_S) for h in stage.advance_to(position).highlights]
    first, last = *revisions, *stage.finish_recording(DURATION_S).highlights
    assert (first.replays, first.cues) == ((), ("excited_speech", "score_change"))
    (replay,) = last.replays
    assert (replay.start, replay.end) == approx((REPLAY_START, REPLAY_END), abs=1)
    assert last.cues == ("excited_speech", "replay", "score_change") and last.score >= first.score
