"""The synthetic match's first goal and its replay, in each codec and video mode."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from pytest import approx

from edgehl.config.settings import DetectionSettings, Settings, SourceSettings, VideoSettings
from edgehl.demo import ground_truth
from edgehl.highlights.score_cue import rank_highlight
from edgehl.ingest.libav_gop_reader import LibavGopReader
from edgehl.pipeline.file_analysis import analyze_file
from edgehl.pipeline.video_stage import VideoStage
from edgehl.records import Highlight
from tests.support.streams import run_ffmpeg

ENCODINGS = {
    "mpeg2": "-s 320x180 -c:v mpeg2video -g 12 -bf 2 -q:v 3",
    "h264-interlaced-open": "-s 320x180 -c:v libx264 -preset superfast -flags +ildct -g 25 -bf 2"
    " -x264-params open-gop=1",
    "hevc": "-s 320x180 -c:v libx265 -preset ultrafast -x265-params keyint=25:log-level=0",
    "4k": "-vf fps=1,scale=3840:2160:flags=neighbor -c:v libx264 -preset ultrafast -g 2",
}
GOAL = Highlight(1, 12.0, 23.0, 29.0, 0.8, ("excited_speech",), "final")


@pytest.fixture
def encode_goal(cached_file, match):
    def get_path(encoding):
        arguments = f"-i {match} -t 45 -c:a copy {ENCODINGS[encoding]} -f mpegts"
        return cached_file(f"goal-{encoding}.ts", lambda path: run_ffmpeg(f"{arguments} {path}"))

    return get_path


@pytest.fixture
def stage(cached_file, match):
    path = cached_file("match.mkv", lambda path: run_ffmpeg(f"-i {match} -an -c copy {path}"))
    return VideoStage(VideoSettings(), DetectionSettings(), LibavGopReader(path, 0.0), None)


def analyze_goal(path, mode="gated", decoder=None):
    settings = Settings(video=VideoSettings(mode, decoder=decoder))
    (highlight,) = analyze_file(SourceSettings(str(path)), settings).highlights
    return highlight


def get_revisions(results):
    return [(highlight.state, highlight.thumbnail is not None) for highlight in results.highlights]


@pytest.mark.parametrize("encoding", ["mpeg2", "h264-interlaced-open", "hevc"])
@pytest.mark.parametrize("mode", ["gated", "continuous"])
def test_the_goal_starts_at_a_cut_and_has_its_replay_and_thumbnail(encode_goal, encoding, mode):
    goal = analyze_goal(encode_goal(encoding), mode)
    assert goal.start == approx(ground_truth.CUTS[1], abs=0.3)
    (replay,) = goal.replays
    assert replay.start == approx(ground_truth.REPLAY.start, abs=0.3)
    assert replay.end == approx(ground_truth.REPLAY.end, abs=2.1)  # a cut to a very similar view
    assert goal.end <= replay.start
    assert cv2.imdecode(np.frombuffer(goal.thumbnail, np.uint8), 1).shape == (216, 384, 3)


@pytest.mark.parametrize("decoder", ["v4l2m2m", "vaapi", "nonsense"])
def test_an_absent_hardware_decoder_gives_the_software_result(encode_goal, decoder):
    path = encode_goal("mpeg2")
    assert analyze_goal(path, decoder=decoder) == analyze_goal(path)


def test_frames_over_the_size_limit_give_the_audio_only_result(encode_goal):
    path = encode_goal("4k")
    expected = rank_highlight(analyze_goal(path, "off"), has_score_change=False)
    assert analyze_goal(path, "gated") == expected


def test_the_start_is_emitted_first_and_the_end_after_the_replay_window(stage):
    stage.add_highlight(GOAL)
    assert get_revisions(stage.advance_to(27)) == [("provisional", False)]
    assert get_revisions(stage.advance_to(28)) == [("provisional", True)]
    assert get_revisions(stage.advance_to(82)) == []
    assert get_revisions(stage.advance_to(83)) == [("final", True)]
    (revision,) = stage.finish_recording(120).highlights  # the change of score is confirmed later
    assert (revision.state, revision.cues[-1]) == ("final", "score_change")


def test_a_shed_highlight_is_final_at_once_and_counted(stage):
    stage.add_highlight(GOAL)
    assert stage.advance_to(28, shed=True).highlights[-1] == GOAL
    counters = stage.get_counters()
    assert (counters["highlights_skipped"], counters["pictures_decoded"]) == (1, 0)


def test_importing_the_stage_does_not_load_opencv():
    code = (
        "import sys, edgehl.pipeline.video_stage; assert not {'cv2', 'statistics'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
