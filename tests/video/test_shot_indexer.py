"""The video detectors on synthetic clips with scripted transitions."""

import pytest
from pytest import approx

from edgehl.video.frames import HEIGHT, WIDTH, Frame
from edgehl.video.imaging import downscale_image
from edgehl.video.shot_indexer import ShotIndexer
from tests.support.clips import make_clip
from tools.video.editing import Shot, render_frames, to_slow_motion


def detect_spans(shots, kind, rate_hz=25):
    indexer, events = ShotIndexer(), []
    for index, image in enumerate(render_frames(shots, rate_hz)):
        events += indexer.process_frame(
            Frame(index / rate_hz, downscale_image(image, (WIDTH, HEIGHT)))
        )
    return [(e.start, e.end) for e in events + indexer.flush() if e.kind == kind]


@pytest.mark.parametrize("rate_hz", [25, 50])
def test_cuts_are_exact_and_a_flash_is_not_a_cut(rate_hz):
    shots = [Shot(make_clip(seed), 2, flash_offset_s=1) for seed in range(3)]
    assert detect_spans(shots, "cut", rate_hz) == [approx((cut, cut), abs=0.05) for cut in (2, 4)]


@pytest.mark.parametrize("transition", ["dissolve", "wipe", "fade", "logo"])
def test_a_gradual_transition_is_one_cut(transition):
    ((start, end),) = detect_spans(
        [Shot(make_clip(1), 3), Shot(make_clip(2), 3, transition)], "cut"
    )
    assert 2 < start <= 3 <= end < 4


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_repeated_frames_are_a_replay(factor):
    shots = [
        Shot(make_clip(1, True), 6),
        to_slow_motion(Shot(make_clip(2, True), 6), factor, 25),
        Shot(make_clip(3), 3),
    ]
    assert detect_spans(shots, "replay") == [approx((6, 12), abs=1.1)]


@pytest.mark.parametrize(("rate_hz", "unique_rate_hz"), [(30, 24), (50, 25), (25, 0.01)])
def test_film_doubled_frames_and_static_shots_are_not_replays(rate_hz, unique_rate_hz):
    shots = [Shot(make_clip(seed, True), 5, unique_rate_hz=unique_rate_hz) for seed in range(2)]
    assert detect_spans(shots, "replay", rate_hz) == []


def test_a_shot_between_two_logo_wipes_is_a_replay():
    shots = [
        Shot(make_clip(1), 4),
        Shot(make_clip(2, True), 5, "logo"),
        Shot(make_clip(3), 4, "logo"),
    ]
    assert detect_spans(shots, "replay") == [approx((4, 9), abs=0.7)]


def build_overlay_shots(*later_shots):
    """Return shots from which the overlay is learnt, for 10 s, followed by `later_shots`."""
    return [*(Shot(make_clip(seed), 2) for seed in range(5)), *later_shots, Shot(make_clip(9), 2)]


def draw_graphic(clip, start_s):
    """Return `clip` with the overlay until `start_s`, and then with a larger graphic instead."""

    def render_frame(time_s):
        image = Shot(clip, 0).render_frame(time_s)
        if time_s >= start_s:
            image[4:30, 90:260] = 20
        return image

    return render_frame


def test_a_shot_without_the_overlay_is_a_replay():
    shots = build_overlay_shots(Shot(make_clip(5, True), 4, has_overlay=False))
    assert detect_spans(shots, "replay") == [approx((10, 14), abs=0.1)]


def test_a_graphic_that_replaces_the_overlay_within_a_shot_is_not_a_replay():
    shots = build_overlay_shots(
        Shot(draw_graphic(make_clip(5, True), 2), 6, has_overlay=False),
        Shot(draw_graphic(make_clip(6), 0), 2, has_overlay=False),
        Shot(draw_graphic(make_clip(7, True), 0), 3, has_overlay=False),
    )
    assert detect_spans(shots, "replay") == []
