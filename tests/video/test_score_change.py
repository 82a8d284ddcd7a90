import pickle
import random

import numpy as np
import pytest

from edgehl.pipeline.score_stage import iter_sample_positions
from edgehl.video.score_change import ScoreTracker
from tests.support.score_graphic import RenderedSource, format_clock, render_luma


def track_score(render_frame, duration_s=700):
    positions = iter_sample_positions(0, duration_s)
    return ScoreTracker().add_samples(RenderedSource(render_frame), positions)


def find_changes(render_frame):
    """Return the spans of the changes, of which none may be reversed."""
    changes = track_score(render_frame)
    assert not any(change.is_reversed for change in changes)
    return [change.span for change in changes]


@pytest.mark.parametrize("seed", range(10))
def test_each_digit_is_found_in_a_random_design(seed):
    rng = random.Random(seed)
    update_s, origin = rng.randrange(30, 400), (rng.randrange(20, 250), rng.choice((20, 300)))
    design = {"origin": origin, "font_size": rng.randint(14, 22), "opacity": rng.choice((1, 0.8))}
    (span,) = find_changes(lambda t: render_luma(t, f"{seed + (t >= update_s)}-3", **design))
    assert update_s - 10 <= span.start <= update_s <= span.end <= update_s + 10


@pytest.mark.parametrize(
    "get_options",
    [
        pytest.param(lambda t: {}, id="running clock"),
        pytest.param(lambda t: {"clock": format_clock(700 - t)}, id="countdown"),
        pytest.param(lambda t: {"clock": f"{t // 60 + 5}'"}, id="minutes only"),
        pytest.param(lambda t: {"clock": format_clock(min(t, 300))}, id="clock stops"),
        pytest.param(lambda t: {"note": "+3" * (t > 300)}, id="added time"),
        pytest.param(lambda t: {"note": f"SOG {t // 300}"}, id="small counter"),
        pytest.param(lambda t: {"origin": (30 + 5 * (t > 300), 20)}, id="graphic moves"),
        pytest.param(lambda t: {"score": None if 250 < t < 400 else "0-0"}, id="advert break"),
        pytest.param(lambda t: {"score": "1-0" if 280 < t < 292 else "0-0"}, id="operator error"),
        pytest.param(lambda t: {"score": None}, id="no graphic"),
    ],
)
def test_other_changes_are_ignored(get_options):
    assert find_changes(lambda t: render_luma(t, **({"score": "0-0"} | get_options(t)))) == []


def test_a_score_that_is_updated_during_a_replay_is_found():
    def render_frame(position):
        return render_luma(position, "0-0" if position < 270 else "0-1" if position > 350 else None)

    (span,) = find_changes(render_frame)
    assert 260 <= span.start <= 270 < 350 <= span.end


@pytest.mark.parametrize("old_score", range(4))
def test_a_score_directly_before_the_clock_is_found(old_score):
    def render_frame(position):
        text = f"{old_score + (position >= 300)}   {format_clock(position)}"
        return render_luma(position, "1", clock=text)

    (span,) = find_changes(render_frame)
    assert 290 <= span.start <= 300 <= span.end <= 310


def test_a_try_and_its_conversion_between_two_samples_are_two_changes():
    spans = find_changes(lambda t: render_luma(t, f"3-{5 * (t >= 250) + 2 * (t >= 320)}"))
    assert [span.start for span in spans] == pytest.approx([246, 316], abs=5)


def test_a_score_that_reverts_reverses_its_change():
    goal, reversal = track_score(lambda t: render_luma(t, f"{int(300 <= t < 420)}-0"))
    assert not goal.is_reversed and goal.span.start <= 300 <= goal.span.end
    assert reversal == (goal.span, True)


def test_a_goal_after_a_disallowed_one_is_a_new_change():
    changes = track_score(lambda t: render_luma(t, f"{int(300 <= t < 420 or t >= 530)}-0"))
    assert [change.is_reversed for change in changes] == [False, True, False]
    assert changes[2].span.start <= 530 <= changes[2].span.end


def test_a_goal_just_after_half_time_is_found():
    def render_frame(position):
        return render_luma(position, None if 400 < position < 1000 else f"{int(position > 1060)}-0")

    (change,) = track_score(render_frame, 1200)
    assert 1050 <= change.span.start <= 1060 <= change.span.end


def test_a_score_that_changes_all_the_time_is_ignored():
    assert find_changes(lambda t: render_luma(t, f"{t // 20 % 10}-0")) == []


def test_an_unchanged_score_costs_one_keyframe_per_sample():
    source = RenderedSource(lambda t: render_luma(t, "0-0"))
    positions = list(iter_sample_positions(0, 900))
    ScoreTracker().add_samples(source, positions)
    assert source.positions == positions


def test_the_state_is_bounded():
    source, spans = RenderedSource(lambda t: render_luma(t, f"{int(t > 900)}-0")), []
    tracker = ScoreTracker()
    for position in iter_sample_positions(0, 3000):
        spans += tracker.add_samples(source, [position])
        assert len(pickle.dumps(tracker)) < 2e6
    assert len(spans) == 1


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_patterns_are_no_change(seed):
    def render_frame(position):
        rng = np.random.default_rng((seed, position // 200))
        tile = rng.choice(np.array([0, 255], np.uint8), (360 // 10**seed + 1, 640))
        return tile.repeat(10**seed, axis=0)[:360]

    assert find_changes(render_frame) == []
