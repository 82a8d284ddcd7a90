"""The training clips, grouped by their role in a synthetic programme."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from edgehl.dsp.frontend import STEP_SAMPLES
from edgehl.errors import EdgehlError
from edgehl.records import SAMPLE_RATE_HZ as RATE
from edgehl.records import to_steps
from tools.train import voices
from tools.train.effects import ENVELOPE_HOP, apply_fades, compute_envelope, normalise_level
from tools.train.manifest import Clip

# A broadcast is sport unless its group's name matches this.
STUDIO_PATTERN = re.compile("talk|studio|advert")
NO_CROWD_PATTERN = re.compile("voice-only")
CONTINUOUS_PATTERN = re.compile("continuous|opening")  # unedited play, which is mostly ordinary
MIN_CLIP_STEPS = to_steps(4)  # a shorter highlight clip often ends before the call
MIN_SHOW_S = 120  # a longer `other` clip is a programme rather than a sound effect
# A source is one file, except for these files, which share a match, a show or a collection.
SOURCE_PATTERNS = {
    "basketball": "basketball-(highlights|ordinary|continuous)",
    "soccer-match": "soccer-en-opening|soccer-goal",
    "rugby-try": r"rugby-try-\d",
    "sitcom": "studio-sitcom",
    "radio": "talk-radio",
    "comedy": "misc-laughter",
    "stand-up": r"studio-standup-\d",
    "stand-up-hi": r"studio-(standup-hi-\d|poetry-hi)",
    "speeches-obama": r"studio-speech-obama-\d",
    "songs": "studio-songs.*",
    "trailers": "advert-trailers-(action|cartoon)",
    "tracking": ".*-tracking-[ab]",
    "soccer-fan-game": "soccer-fan-game-.*",
    "soccer-vasco": "soccer-vasco-.*",
    "esports": "esports|esports-lck-.*",
    "ufc": "ufc-.*",
    "cricket-drives": "cricket-.*-drives",
}


@dataclass(frozen=True, eq=False)
class Broadcast:
    """A real clip of whole steps. `first_step` indexes the steps of all broadcasts, joined."""

    clip: Clip
    source: str
    is_sport: bool
    first_step: int
    gain: float  # normalises the level of its file

    @property
    def step_count(self) -> int:
        return len(self.clip.samples) // STEP_SAMPLES

    @property
    def steps(self) -> slice:
        return slice(self.first_step, self.first_step + self.step_count)

    @property
    def is_highlight(self) -> bool:
        return self.is_sport and self.clip.label in ("highlight", "excited")


@dataclass
class Corpus:
    speakers: list[voices.Speaker]
    crowds: list[np.ndarray]
    music: list[np.ndarray]
    others: list[np.ndarray]
    whistles: dict[str, list[np.ndarray]]  # by source
    broadcasts: list[Broadcast]

    def list_sources(self, is_sport: bool) -> list[list[Broadcast]]:
        sources = defaultdict(list)
        for broadcast in self.broadcasts:
            if broadcast.is_sport == is_sport:
                sources[broadcast.source].append(broadcast)
        return list(sources.values())


def get_source_name(clip: Clip) -> str:
    stem = clip.file.stem.lower()
    return next((name for name, p in SOURCE_PATTERNS.items() if re.fullmatch(p, stem)), stem)


def is_broadcast(clip: Clip) -> bool:
    min_duration_s = {"broadcast": 1, "other": MIN_SHOW_S}.get(clip.kind, np.inf)
    return len(clip.samples) >= min_duration_s * RATE


def build_broadcasts(clips: list[Clip]) -> list[Broadcast]:
    clips_by_file = defaultdict(list)
    for clip in filter(is_broadcast, clips):
        clips_by_file[clip.file].append(clip)
    broadcasts, first_step = [], 0
    for members in clips_by_file.values():
        power = np.percentile(np.concatenate([compute_envelope(c.samples) for c in members]), 75)
        for clip in members:
            is_show = clip.kind == "other" or STUDIO_PATTERN.search(clip.group + " " + clip.label)
            gain = float(1 / (np.sqrt(power) + 1))
            broadcasts.append(Broadcast(clip, get_source_name(clip), not is_show, first_step, gain))
            first_step = broadcasts[-1].steps.stop
    return broadcasts


def isolate_whistle(clip: Clip) -> np.ndarray:
    """Band-pass and trim the blast, so that the model cannot learn the recording's noise."""
    samples = clip.samples
    if last := re.search(r"last ([\d.]+) s", clip.label):
        samples = samples[-round(float(last[1]) * RATE) :]
    spectrum, hz = fft.rfft(samples), fft.rfftfreq(len(samples), 1 / RATE)
    power = ndimage.uniform_filter1d(np.abs(spectrum) ** 2, len(hz) // 80)
    peak = hz[np.argmax(power * ((hz > 1750) & (hz < 4500)))]
    blast = fft.irfft(spectrum / (1 + ((hz - peak) / 550) ** 6), len(samples)).astype(np.float32)
    power = compute_envelope(blast)
    loud = np.flatnonzero(power >= power.max() / 30)
    return normalise_level(
        apply_fades(blast[loud[0] * ENVELOPE_HOP : (loud[-1] + 1) * ENVELOPE_HOP], 0.01)
    )


def split_by_group(clips: list[Clip]) -> list[list[Clip]]:
    """Two halves that share no speaker or source, unless a class has only one."""
    families = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        family = "speech" if clip.kind.endswith("speech") else clip.kind
        if family == "broadcast" and STUDIO_PATTERN.search(clip.group):
            family = "studio"
        families[family][clip.group].append(clip)
    parts = [[], []]
    for groups in families.values():
        sizes = [0, 0]
        for members in sorted(groups.values(), key=count_samples, reverse=True):
            for half in (0, 1) if len(groups) == 1 else (sizes.index(min(sizes)),):
                parts[half] += members
                sizes[half] += count_samples(members)
    return parts


def count_samples(clips: list[Clip]) -> int:
    return sum(len(clip.samples) for clip in clips)


def build_corpus(rng, clips: list[Clip]) -> Corpus:
    def select_samples(kind: str) -> list[np.ndarray]:
        return [normalise_level(clip.samples) for clip in clips if clip.kind == kind]

    whistles = defaultdict(list)
    for clip in clips:
        if clip.kind == "whistle":
            whistles[get_source_name(clip)].append(isolate_whistle(clip))
    others = [
        normalise_level(clip.samples)
        for clip in clips
        # Clips labelled `whistle=false` contain the reverberation of the previous blast.
        if clip.kind == "other" and "whistle=" not in clip.label and not is_broadcast(clip)
    ]
    if not (speakers := voices.build_speakers(rng, clips)):
        raise EdgehlError("no usable speaker: expected `calm_speech` spans without a crowd")
    crowds, music = select_samples("crowd"), select_samples("music")
    return Corpus(speakers, crowds, music, others, dict(whistles), build_broadcasts(clips))
