"""The pairing of logo wipes."""

from itertools import pairwise

import numpy as np
import pytest

from edgehl.records import Span
from edgehl.video.frames import BAND_HEIGHT, WIDTH, Frame
from edgehl.video.logos import find_logo, is_animated, pair_logos
from edgehl.video.replays import ReplayDetector, Shot
from edgehl.video.transitions import Boundary

CROWD, GRASS, RED, BLUE = (100, 100, 100), (50, 130, 70), (20, 20, 230), (230, 60, 20)


def create_band(position, colour=CROWD, coverage=1.0):
    pixels = np.full((BAND_HEIGHT, WIDTH, 3), CROWD, np.uint8)
    pixels[:, : round(coverage * WIDTH)] = colour
    return Frame(position, pixels)


def create_logo(position, colour, coverage=1.0):
    return find_logo([create_band(position, colour, coverage)], [create_band(0)])


def detect_replays(wipe_positions, slow_motion_start=None):
    wipes = [Boundary(p, p, create_band(p, RED), is_gradual=True) for p in wipe_positions]
    detector, replays = ReplayDetector(), []
    for entry, exit in pairwise([None, *wipes, None]):
        start, end = entry.end if entry else 0, exit.start if exit else 200
        is_slow = start == slow_motion_start
        replays += detector.process_shot(
            Shot(start, end, frozenset({"on_field"}), is_slow, entry, exit)
        )
    return replays + detector.flush()


@pytest.mark.parametrize(
    ("wipe_positions", "slow_motion_start", "expected"),
    [
        ([1, 58], None, [Span(1, 58)]),
        ([1, 58, 99], 58, [Span(58, 99)]),  # the first wipe closed a replay that was not recorded
        ([1, 58, 70, 80], None, [Span(1, 58), Span(70, 80)]),
    ],
)
def test_a_long_pair_yields_only_to_one_with_a_cue(wipe_positions, slow_motion_start, expected):
    assert detect_replays(wipe_positions, slow_motion_start) == expected


def test_new_grass_is_not_a_certain_logo():
    assert create_logo(1, RED).is_certain and not create_logo(1, GRASS).is_certain
    assert create_logo(1, CROWD) is None


def test_a_short_shot_between_cuts_is_not_animated():
    logo, context = create_logo(1, RED), [create_band(0)]
    frames = [create_band(0.8), logo.frame, create_band(1.2)]
    assert not is_animated(logo, frames, context)
    assert is_animated(logo, [create_band(0.9, RED, 0.4), *frames], context)


@pytest.mark.parametrize(
    ("colour", "coverage", "position", "is_paired"),
    [
        (RED, 0.25, 60, True),
        (BLUE, 0.25, 20, False),
        (BLUE, 1.0, 20, True),
        (BLUE, 1.0, 60, False),
        (RED, 1.0, 75, False),
    ],
)
def test_a_partner_matches_or_is_certain_and_near(colour, coverage, position, is_paired):
    logos = [create_logo(10, RED), create_logo(position, colour, coverage)]
    pairs, singles = pair_logos(logos, max_start=15)
    assert (len(pairs), len(singles)) == ((1, 0) if is_paired else (0, 1))
