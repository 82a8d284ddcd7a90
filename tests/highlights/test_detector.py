from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from edgehl.config.profiles import list_profile_names, load_profile
from edgehl.highlights.detector import HighlightDetector
from edgehl.records import StepScores, to_steps

PAUSE = StepScores(excitement_logit=-5, sport_probability=0.99)
CALM = PAUSE._replace(speech_probability=1)
SHOUT = CALM._replace(excitement_logit=3)
ADVERT = SHOUT._replace(sport_probability=0.01)


def run_detector(*runs, profile="generic", sensitivity=0.5):
    detector = HighlightDetector(load_profile(profile), sensitivity)
    results = detector.process(
        [step for step, duration_s in runs for _ in range(to_steps(duration_s))]
    )
    return results + detector.flush_results()


def detect_final(*runs, **options):
    return [h for h in run_detector(*runs, **options).highlights if h.state == "final"]


def test_a_highlight_has_a_build_up_and_boundaries_in_pauses():
    runs = (CALM, 23), (PAUSE, 0.5), (CALM, 6.5), (SHOUT, 6), (CALM, 4), (PAUSE, 0.5), (CALM, 20)
    first, last = run_detector(*runs).highlights
    assert (first.state, last.state, first.number) == ("provisional", "final", last.number)
    assert 23 <= last.start <= 23.5 and 30 <= last.peak <= 36 and 40 <= last.end <= 40.5


def test_the_peak_is_the_first_climax_unless_a_later_one_is_clearly_higher():
    def find_peak(first_logit):
        first, second = (SHOUT._replace(excitement_logit=logit) for logit in (first_logit, 4))
        return detect_final((CALM, 20), (first, 8), (second, 8), (CALM, 20))[0].peak

    assert find_peak(3) < 26 < 28 < find_peak(1)


def test_a_single_word_or_an_advert_is_not_a_highlight():
    assert not detect_final((CALM, 20), (SHOUT, 1), (CALM, 20), (ADVERT, 30), (CALM, 20))


def test_margins_stay_out_of_adverts():
    (highlight,) = detect_final((ADVERT, 20), (CALM, 1), (SHOUT, 6), (CALM, 1), (ADVERT, 20))
    assert highlight.start >= 20 and highlight.end <= 28


def test_longer_and_higher_excitement_ranks_higher():
    def compute_score(step, duration_s):
        return detect_final((CALM, 20), (step, duration_s), (CALM, 20))[0].score

    assert (
        compute_score(SHOUT._replace(excitement_logit=1), 4)
        < compute_score(SHOUT, 4)
        < compute_score(SHOUT, 10)
    )


def test_the_whistle_counts_in_rugby_and_the_crowd_elsewhere():
    whistle_runs = (CALM, 20), (CALM._replace(whistle_onset=True), 0.1), (SHOUT, 2), (CALM, 20)
    assert "whistle" in detect_final(*whistle_runs, profile="rugby")[0].cues
    assert not detect_final(*whistle_runs, profile="soccer")
    crowd_runs = (CALM, 20), (CALM._replace(excitement_logit=0.5, crowd_delta_db=10), 5), (CALM, 20)
    assert "crowd" in detect_final(*crowd_runs, profile="soccer")[0].cues
    assert not detect_final(*crowd_runs, profile="rugby")


def test_higher_sensitivity_detects_weaker_excitement():
    runs = (CALM, 20), (CALM._replace(excitement_logit=-2), 6), (CALM, 20)
    assert [len(detect_final(*runs, sensitivity=value)) for value in (0.5, 1)] == [0, 1]


def test_a_long_run_of_highlights_is_covered_by_consecutive_bookmarks():
    highlights = detect_final((SHOUT, 140))
    assert len(highlights) == 3
    assert sum(highlight.end - highlight.start for highlight in highlights) > 135


def test_a_final_highlight_is_never_revised():
    results = run_detector((CALM, 30), (SHOUT, 8), (CALM, 15), (ADVERT, 60), (CALM, 200))
    assert [highlight.state for highlight in results.highlights] == ["provisional", "final"]


def test_the_score_does_not_depend_on_the_sensitivity():
    runs = (CALM, 20), (SHOUT, 6), (CALM, 20)
    scores = [detect_final(*runs, sensitivity=value)[0].score for value in (0.3, 0.5, 0.8)]
    assert max(scores) - min(scores) < 0.01


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from([PAUSE, CALM, SHOUT, ADVERT, StepScores()]), st.integers(1, 15)),
        min_size=1,
        max_size=25,
    ),
    st.sampled_from(list_profile_names()),
)
def test_highlights_are_ordered_disjoint_and_bounded(runs, profile):
    duration, results = (
        sum(duration_s for _, duration_s in runs),
        run_detector(*runs, profile=profile),
    )
    highlights = [h for h in results.highlights if h.state == "final"]
    assert len(results.highlights) == 2 * len(highlights)
    assert len(results.excitement) == 2 * duration
    for highlight in highlights:
        assert (
            0
            <= highlight.start
            <= highlight.peak
            <= highlight.end
            <= min(highlight.start + 60, duration)
        )
        assert 0 <= highlight.score <= 1
    assert all(a.end <= b.start for a, b in pairwise(highlights))


def test_weak_excitement_is_a_candidate_and_not_a_highlight():
    murmur = CALM._replace(excitement_logit=-0.7)
    results = run_detector((CALM, 30), (murmur, 4), (CALM, 30), (SHOUT, 6), (CALM, 30))
    (candidate,), highlight = results.candidates, results.highlights[-1]
    assert candidate.start < 30 <= candidate.peak <= 34 < candidate.end <= highlight.start
    assert candidate.number != highlight.number and candidate.score < highlight.score


def test_weak_excitement_just_before_the_end_is_a_candidate():
    results = run_detector((CALM, 30), (CALM._replace(excitement_logit=-0.7), 4), (CALM, 5))
    (candidate,) = results.candidates
    assert 30 <= candidate.peak <= 34 < candidate.end <= 39


def test_an_advert_or_the_build_up_of_a_highlight_is_not_a_candidate():
    murmur = CALM._replace(excitement_logit=-0.7)
    runs = (ADVERT, 30), (CALM, 30), (murmur, 4), (CALM, 2), (SHOUT, 6), (CALM, 30)
    assert not run_detector(*runs).candidates


def test_one_step_does_not_move_a_boundary():
    def detect_with_step(step):
        runs = (
            (CALM, 28),
            (step, 0.1),
            (CALM, 1.9),
            (SHOUT, 6),
            (CALM, 1.5),
            (step, 0.1),
            (CALM, 20),
        )
        return detect_final(*runs)[0]

    plain, disturbed = detect_with_step(CALM), detect_with_step(SHOUT)
    assert abs(plain.start - disturbed.start) < 0.5 and abs(plain.end - disturbed.end) < 0.5
