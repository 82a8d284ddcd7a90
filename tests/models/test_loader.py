import os
import shutil
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from edgehl.audio.fusion_model import AUDIO_MODEL
from edgehl.config.settings import DetectionSettings, VideoSettings
from edgehl.errors import EdgehlError
from edgehl.models.loader import BUNDLED_DIRECTORY, ModelSpec, load_model
from edgehl.pipeline.audio_stage import AudioStage
from edgehl.pipeline.recording import validate_video_models


def make_layers(seed, *widths):
    rng = np.random.default_rng(seed)
    return [(rng.normal(0, a**-0.5, (a, b)), rng.normal(0, 0.3, b)) for a, b in pairwise(widths)]


NETWORKS = {
    "deep": make_layers(0, 300, 48, 16, 3),
    "flat": make_layers(1, 7, 1),
    "shared": make_layers(3, 50, 8) + make_layers(4, 24, 5) + make_layers(5, 10, 2),
}
TOY_MODEL = ModelSpec("toy", "toy/1", tuple(NETWORKS), ("prior",))
INPUTS = np.random.default_rng(2).normal(size=(97, 300)).astype(np.float32)


def export_toy_model(path, networks):
    pytest.importorskip("ai_edge_litert", reason="LiteRT is not installed: no Python 3.15 build")
    from tools.train.export import export_model

    export_model(path, TOY_MODEL.front_end, networks, {"prior": np.arange(3)})


def copy_bundled_model(name, directory, without=None):
    """Write NAME.npz into `directory`, except for the network or array `without`."""
    with np.load(BUNDLED_DIRECTORY / f"{name}.npz") as archive:
        arrays = {key: archive[key] for key in archive if key.partition("/")[0] != without}
    np.savez(path := directory / f"{name}.npz", **arrays)
    return path


@pytest.fixture
def directory(tmp_path):
    export_toy_model(tmp_path / "toy.npz", NETWORKS)
    return tmp_path


@pytest.mark.parametrize("name", ["deep", "shared"])
def test_a_loaded_network_is_close_to_the_trained_one(directory, name):
    model, x = load_model(TOY_MODEL, directory=directory), INPUTS
    for weights, bias in NETWORKS[name]:
        groups = np.hsplit(x, x.shape[1] // len(weights))
        expected = np.hstack([group @ weights + bias for group in groups])
        x = np.maximum(expected, 0)
    assert np.abs(model.networks[name](INPUTS) - expected).max() < 0.06
    assert {name: list(array) for name, array in model.arrays.items()} == {"prior": [0, 1, 2]}


@pytest.mark.parametrize("backend", ["numpy", "tflite"])
@pytest.mark.parametrize("gain", [1, 100])
@pytest.mark.parametrize("name", ["deep", "shared"])
def test_outputs_do_not_depend_on_back_end_or_batch_size(directory, backend, gain, name):
    expected = load_model(TOY_MODEL, directory=directory).networks[name](INPUTS * gain)
    network = load_model(TOY_MODEL, backend, directory).networks[name]
    batches = [network(rows) for rows in np.split(INPUTS * gain, [0, 1, 3, 40])]
    assert np.array_equal(np.concatenate(batches), expected)


def test_another_front_end_is_rejected():
    with pytest.raises(EdgehlError, match=r"audio/6.*audio/2"):
        load_model(replace(AUDIO_MODEL, front_end="audio/2"))


def test_a_newer_format_is_rejected(tmp_path):
    np.savez(tmp_path / "toy.npz", format=2, front_end="toy/1")
    with pytest.raises(EdgehlError, match="newer"):
        load_model(TOY_MODEL, directory=tmp_path)


def test_pickle_is_rejected(tmp_path):
    np.savez(tmp_path / "toy.npz", format=1, front_end="toy/1", extra=np.array([{}]))
    with pytest.raises(EdgehlError, match="not an edgehl model"):
        load_model(TOY_MODEL, directory=tmp_path)


@pytest.mark.parametrize("suffix", [".npz", ".tflite"])
def test_a_truncated_file_is_rejected(tmp_path, suffix):
    path = copy_bundled_model("audio", tmp_path).with_suffix(suffix)
    path.write_bytes((BUNDLED_DIRECTORY / path.name).read_bytes()[:3000])
    with pytest.raises(EdgehlError, match=f"{path}: "):
        load_model(AUDIO_MODEL, "tflite", tmp_path)


def test_a_tflite_file_from_another_training_run_is_rejected(directory):
    load_model(TOY_MODEL, "tflite", directory)  # the cache must not hide the change
    export_toy_model(directory / "other.npz", NETWORKS | {"flat": make_layers(5, 7, 1)})
    shutil.copy(directory / "other.tflite", directory / "toy.tflite")
    with pytest.raises(EdgehlError, match="another training"):
        load_model(TOY_MODEL, "tflite", directory)


def test_a_directory_without_models_is_rejected(tmp_path):
    with pytest.raises(EdgehlError, match="directory of models"):
        load_model(AUDIO_MODEL, directory=tmp_path / "misspelt")


def test_the_audio_spec_lists_everything_in_the_bundled_model():
    model = load_model(AUDIO_MODEL)
    assert set(AUDIO_MODEL.networks) == set(model.networks)
    assert set(AUDIO_MODEL.arrays) == set(model.arrays)


@pytest.mark.parametrize("backend", ["numpy", "tflite"])
@pytest.mark.parametrize(("kind", "name"), [("network", "sport"), ("array", "cepstra")])
def test_an_incomplete_audio_model_is_rejected(tmp_path, backend, kind, name):
    path = copy_bundled_model("audio", tmp_path, without=name)
    with pytest.raises(EdgehlError, match=f"{path}: missing required {kind} '{name}'"):
        AudioStage(DetectionSettings(backend=backend, models=tmp_path))


@pytest.mark.parametrize(("kind", "name"), [("network", "pitching"), ("array", "scale")])
def test_an_incomplete_pitching_model_is_rejected(tmp_path, kind, name):
    path = copy_bundled_model("pitching", tmp_path, without=name)
    with pytest.raises(EdgehlError, match=f"{path}: missing required {kind} '{name}'"):
        validate_video_models(VideoSettings(), DetectionSettings("baseball", models=tmp_path))


def test_a_model_is_cached_until_its_file_changes(tmp_path):
    path = copy_bundled_model("audio", tmp_path)
    model = load_model(AUDIO_MODEL, directory=tmp_path)
    assert load_model(AUDIO_MODEL, directory=tmp_path) is model
    status, arrays = path.stat(), dict(np.load(path))
    np.savez(path, **arrays | {"voice": arrays["voice"] + 1})
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` does
    assert path.stat().st_size == status.st_size
    reloaded = load_model(AUDIO_MODEL, directory=tmp_path)
    assert np.array_equal(reloaded.arrays["voice"], model.arrays["voice"] + 1)


def test_a_missing_tflite_runtime_reports_the_supported_platforms(tmp_path, monkeypatch):
    for package in ("ai_edge_litert", "tflite_runtime"):
        monkeypatch.setitem(sys.modules, f"{package}.interpreter", None)
    copy_bundled_model("audio", tmp_path)
    shutil.copy(BUNDLED_DIRECTORY / "audio.tflite", tmp_path)
    with pytest.raises(EdgehlError, match=r"detection\.backend.*3\.11.*armv7l.*3\.14.*numpy"):
        load_model(AUDIO_MODEL, "tflite", tmp_path)
