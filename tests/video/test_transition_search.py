"""The search for logo wipes, in scripted video whose picture sizes predict nothing."""

import numpy as np
from pytest import approx

from edgehl.models.loader import load_model
from edgehl.records import CodedPicture, Gop, Span
from edgehl.video import transition_search
from edgehl.video.frames import BAND_HEIGHT, WIDTH, Frame
from edgehl.video.model_spec import WIPE_MODEL
from edgehl.video.picture_sizes import PictureSizes
from edgehl.video.transition_search import FRAME_BUDGET, TransitionSearch
from edgehl.video.wipe_predictor import STEP_S, WipeOdds

SHOT_COLOURS, RED = ((100, 100, 100), (50, 130, 70)), (20, 20, 230)
GOP_FRAMES, FRAME_S = 5, 0.2


class ScriptedSource:
    """A red graphic covers up to `coverage` of the band around each of `wipes`."""

    def __init__(self, wipes, coverage=1.0, changes_shot=True):
        self._wipes, self._coverage = np.array(wipes), coverage
        self._changes_shot, self._keyframes = changes_shot, {}
        self.frame_count = 0

    def decode_frame(self, position):
        self.frame_count += 1
        shot_index = np.count_nonzero(self._wipes < position) * self._changes_shot
        pixels = np.full((BAND_HEIGHT, WIDTH, 3), SHOT_COLOURS[shot_index % 2], np.uint8)
        opacity = max(1 - np.abs(self._wipes - position).min(initial=1) / 0.5, 0)
        pixels[:, : round(opacity * self._coverage * WIDTH)] = RED
        return Frame(position, pixels)

    def read_sizes(self, within):
        seconds = range(max(int(within.start) - 3, 0), int(within.end) + 3)
        return PictureSizes(
            Gop(
                "h264",
                None,
                [CodedPicture(s + i * FRAME_S, 9000, bytes) for i in range(GOP_FRAMES)],
            )
            for s in seconds
        )

    def read_keyframe(self, position):
        if (second := int(position)) not in self._keyframes:
            self._keyframes[second] = self.decode_frame(second)
        return self._keyframes[second]

    def read_next_keyframe(self, position):
        return self.read_keyframe(np.ceil(position))

    def iter_anchor_frames(self, within):
        return map(self.decode_frame, np.arange(int(within.start), within.end + 0.01, FRAME_S))

    def get_cached_frames(self):
        return list(self._keyframes.values())


def find_wipes(source, end, expects_pairs=True):
    search = TransitionSearch(source, load_model(WIPE_MODEL), Span(2, end), expects_pairs)
    steps = search.find_boundaries()
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return [(boundary.start + boundary.end) / 2 for boundary in stop.value]


def predict_only(monkeypatch, positions):
    def predict_wipes(model, sizes, within):
        grid = np.arange(within.start, within.end, STEP_S)
        is_predicted = np.isin(grid.round(1), positions)
        return WipeOdds(grid, np.where(is_predicted, 3.0, -6.0))

    monkeypatch.setattr(transition_search, "predict_wipes", predict_wipes)


def test_unpredicted_wipes_are_found_in_keyframes():
    assert find_wipes(ScriptedSource([8, 31]), end=14) == approx([8, 31])


def test_a_search_without_wipes_keeps_to_its_budget():
    source = ScriptedSource([])
    assert find_wipes(source, end=42) == []
    assert FRAME_BUDGET / 2 < source.frame_count <= FRAME_BUDGET + 3


def test_a_faint_logo_must_change_the_shot():
    assert find_wipes(ScriptedSource([8, 12], coverage=0.33), end=14) == approx([8, 12])
    assert find_wipes(ScriptedSource([8, 12], coverage=0.33, changes_shot=False), end=14) == []


def test_a_channel_without_closing_wipes_gets_a_shorter_search():
    sources = ScriptedSource([8]), ScriptedSource([8])
    assert find_wipes(sources[0], 14) == find_wipes(sources[1], 14, expects_pairs=False) == [8]
    assert sources[1].frame_count < sources[0].frame_count / 2


def test_the_play_between_two_replays_is_not_paired(monkeypatch):
    predict_only(monkeypatch, [16, 55])
    wipes = find_wipes(ScriptedSource([6, 16, 55]), end=18)
    assert wipes == approx([6, 16], abs=0.3)
