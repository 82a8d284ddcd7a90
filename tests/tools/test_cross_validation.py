"""The parts of training on which the cross-validated figures depend."""

from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("parselmouth", reason="parselmouth is not installed: no Python 3.15 build")
pytest.importorskip("jax", reason="JAX is not installed: no Python 3.15 build")

from edgehl.audio.encoder import LOCAL_PAST_STEPS, Encoder
from edgehl.audio.feature_extractor import INPUT_COUNT
from edgehl.models.loader import Model
from edgehl.models.numpy_backend import build_network
from edgehl.records import SAMPLE_RATE_HZ as RATE
from tools.train import classifiers, encoder_training, metrics, teacher, whistle_validation
from tools.train.corpus import Corpus, build_broadcasts
from tools.train.export import quantise_layers
from tools.train.manifest import Clip


def make_broadcasts(*specs):
    """Each spec is (file stem, label, clip count), of 10 s clips."""
    samples = np.ones(10 * RATE, np.float32)
    return build_broadcasts(
        [
            Clip("broadcast", label, stem, Path(f"{stem}.opus"), samples)
            for stem, label, count in specs
            for _ in range(count)
        ]
    )


def test_files_of_one_source_share_a_fold():
    stems = ["basketball-highlights", "basketball-ordinary", "talk-radio", "cricket", "golf"]
    broadcasts = make_broadcasts(*[(stem, "", 2) for stem in stems])
    folds = metrics.assign_folds(Corpus([], [], [], [], {"pea": [], "golf": []}, broadcasts), 2)
    assert sorted(source for fold in folds for source in fold) == [
        "basketball",
        "cricket",
        "golf",
        "pea",
        "radio",
    ]


@pytest.mark.parametrize(
    ("peaks", "expected"), [((1, 2, 3, 4), 0), ((1, 3, 2, 4), 0.5), ((1, 1, 1, 1), 1)]
)
def test_equal_error_keeps_ties_together(peaks, expected):
    assert metrics.compute_equal_error(np.column_stack([peaks, (0, 0, 1, 1)])) == expected


def test_the_teacher_locates_highlights_within_their_clips():
    broadcasts = make_broadcasts(("a", "highlight", 10), ("a", "ordinary", 10))
    embeddings = np.random.default_rng(0).normal(size=(2000, 8)).astype(np.float32)
    embeddings[:1000].reshape(10, 100, 8)[:, 50:, 0] += 3  # the second half of each highlight
    logits = teacher.predict_logits(embeddings, broadcasts).reshape(20, 100)
    assert logits[:10, 75].min() > max(logits[:10, 25].max(), logits[11:].max())


def test_only_labelled_sport_has_targets_and_a_long_source_has_less_weight_per_step():
    specs = ("a", "highlight", 2), ("b", "highlight", 20), ("c", "", 1), ("talk", "ordinary", 1)
    targets, weights = classifiers.label_real_steps(np.arange(2400), make_broadcasts(*specs))
    assert (targets[:2200] > 0.5).all() and np.isnan(targets[2200:]).all()
    assert weights[0] > weights[200] and weights[:200].sum() < weights[200:2200].sum()


def test_the_training_graph_matches_the_quantised_encoder():
    rng = np.random.default_rng(0)
    parameters = {
        name: [(rng.normal(0, a**-0.5, (a, b)), rng.normal(0, 0.1, b)) for a, b in shapes]
        for name, shapes in encoder_training.SHAPES.items()
    }
    model = Model({name: build_network(quantise_layers(x)) for name, x in parameters.items()}, {})
    inputs = rng.normal(size=(encoder_training.EXCERPT_STEPS, INPUT_COUNT)).astype(np.float32)
    encoding = Encoder(model).encode_steps(inputs, inputs[:, :1], is_last=False)
    expected = encoder_training.predict_local(parameters, inputs[None])[0, :, 0]
    actual = encoding.speech_logits[LOCAL_PAST_STEPS :: encoder_training.STRIDE_STEPS]
    np.testing.assert_allclose(actual, expected, atol=0.08)


def test_whistle_events_are_scored_against_labelled_blasts():
    labels, logits = np.zeros(200), np.full(200, -9.0)
    labels[10:15] = labels[50:55] = labels[90:95] = 1
    labels[150:155] = np.nan
    logits[[12, 120, 152]] = 1
    logits[52] = -1
    scores = metrics.make_scores(np.zeros(200), whistle_logit=logits)
    for offset, recall, precision in ((0, 1 / 3, 1 / 2), (2, 2 / 3, 2 / 3)):
        outcome = whistle_validation.measure_whistles(labels, scores, offset)
        assert outcome.get_rate("whistle recall") == recall
        assert outcome.get_rate("whistle precision") == precision
