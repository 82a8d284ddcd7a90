"""Predictions from scripted picture sizes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from edgehl.models.loader import load_model
from edgehl.records import CodedPicture, Gop, Span
from edgehl.video.inspection_plan import plan_inspections
from edgehl.video.model_spec import WIPE_MODEL
from edgehl.video.picture_sizes import KEY_LEVEL, P_LEVEL, PictureSizes
from edgehl.video.quantiles import compute_quantile
from edgehl.video.wipe_predictor import STEP_S, WipeOdds, predict_wipes

RATE_HZ, FRAME_COUNT = 25, 500
WHOLE_RANGE = Span(0, 20)


def build_sizes(sizes_by_index=None, keyframes=range(0, FRAME_COUNT, 25)):
    """Return GOPs in which P and B pictures alternate, in decoding order."""
    gops = []
    for first, end in zip(keyframes, [*keyframes[1:], FRAME_COUNT], strict=True):
        order = [(first, 60_000)]
        for index in range(first + 2, end, 2):
            order += [(index, 20_000), (index - 1, 6000)]
        pictures = [
            CodedPicture(index / RATE_HZ, (sizes_by_index or {}).get(index, size), bytes)
            for index, size in order
        ]
        gops.append(Gop("h264", None, pictures))
    return PictureSizes(gops)


def test_steady_sizes_predict_no_repeats_and_a_cut_at_the_keyframe():
    sizes = build_sizes()
    assert (sizes.locate_cut(Span(8, 9)), sizes.predict_repeats()) == (Span(8.96, 9), [])


def test_a_large_p_picture_locates_a_cut():
    assert build_sizes({210: 55_000}).locate_cut(Span(8, 9)) == Span(8.32, 8.4)


def test_an_early_keyframe_takes_precedence():
    sizes = build_sizes({204: 55_000}, [*range(0, 201, 25), *range(211, FRAME_COUNT, 25)])
    assert sizes.locate_cut(Span(8, 8.44)) == Span(8.4, 8.44)


def test_empty_b_pictures_predict_repeats():
    indices = [first + offset for first in (100, 125) for offset in range(1, 25, 2)]
    spans = build_sizes(dict.fromkeys(indices, 100)).predict_repeats()
    assert spans == [Span(4, 5), Span(5, 6)]


def test_a_run_of_large_pictures_is_the_best_wipe_prediction():
    sizes = build_sizes(dict.fromkeys(range(254, 270), 30_000))
    best, *_ = predict_wipes(load_model(WIPE_MODEL), sizes, WHOLE_RANGE).find_peaks(-10)
    assert best == approx(10.5, abs=0.5)


def create_odds(wipe_position):
    positions = np.arange(0, 20, STEP_S)
    return WipeOdds(positions, np.where(np.abs(positions - wipe_position) < 0.15, 3.0, -8.0))


def test_a_likely_gop_is_decoded_up_to_its_wipe_and_only_once():
    sizes, odds = build_sizes(), create_odds(10.6)
    span, *_ = plan_inspections(sizes, odds, [], frame_budget=10)
    assert span.start == 10 and 10.4 < span.end < 10.9
    assert span not in plan_inspections(sizes, odds, [Span(10, 10.96)], frame_budget=10)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 300), st.integers(1, 60), st.floats(-5, 25))
def test_a_plan_starts_at_keyframes_and_keeps_to_its_budget(budget, gop_length, wipe_position):
    sizes = build_sizes(keyframes=range(0, FRAME_COUNT, gop_length))
    spans = plan_inspections(sizes, create_odds(wipe_position), [], budget)
    anchors, keyframes = (sizes.positions[sizes.levels <= level] for level in (P_LEVEL, KEY_LEVEL))
    assert sum(np.sum((span.start <= anchors) & (anchors <= span.end)) for span in spans) <= budget
    assert all(span.start in keyframes for span in spans)
    assert spans or not budget


@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.floats(0, 1))
@settings(derandomize=True)
def test_quantiles_equal_those_of_numpy(values, fraction):
    assert compute_quantile(values, fraction) == approx(np.quantile(values, fraction), abs=1e-6)


@pytest.mark.parametrize("sizes", [PictureSizes([]), build_sizes(keyframes=range(FRAME_COUNT))])
def test_missing_or_intra_only_video_predicts_nothing(sizes):
    assert predict_wipes(load_model(WIPE_MODEL), sizes, WHOLE_RANGE).find_peaks(-3) == []
    assert (sizes.locate_cut(Span(8, 9)), sizes.predict_repeats()) == (Span(8, 9), [])
