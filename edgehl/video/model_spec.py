"""The video models' specifications, which start-up validates without importing the detectors."""

from edgehl.models.loader import ModelSpec

# Change a front-end signature whenever `compute_pitching_features` or `compute_wipe_features` does.
PITCHING_MODEL = ModelSpec("pitching", "pitching-layout/1", ("pitching",), ("mean", "scale"))
WIPE_MODEL = ModelSpec("wipes", "picture-sizes/2", ("wipes",), ("mean", "scale"))
