"""Generates seeded media files that vary in container, codecs, tracks, tables and timestamps.

The main audio track of each has one beep. Any other audio track has a beep at another time.
"""

import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from edgehl.ingest.ts import tables
from edgehl.ingest.ts.packets import HAS_ADAPTATION, NULL_PID
from edgehl.ingest.ts.sections import SectionReader, iter_entries
from edgehl.media.mpegts import PACKET_BYTES

DURATION_S = 8
GAP_START_S = 3
BEEP_S, DECOY_BEEP_S = 6.5, 1.5
PMT_PID = 0x1000

X264 = "libx264 -preset ultrafast -pix_fmt yuv420p"
VIDEO_ENCODERS = {
    "h264": f"{X264} -g 25",
    "h264-b": f"{X264} -g 30 -bf 3",
    "h264-open": f"{X264} -x264-params open-gop=1:keyint=24:bframes=2",
    "h264-interlaced": f"{X264} -g 25 -flags +ildct -bf 2",
    "h264-refresh": f"{X264} -g 25 -intra-refresh 1",
    "hevc": "libx265 -preset ultrafast -x265-params keyint=25:log-level=none:pools=none",
    "mpeg1": "mpeg1video -g 12",
    "mpeg2": "mpeg2video -g 12 -bf 2",
    "mpeg4": "mpeg4 -g 25 -bf 1",
    "vp8": "libvpx -deadline realtime",
    "mjpeg": "mjpeg",
}
AUDIO_ENCODERS = {  # encoder, channel counts, sample rates in Hz
    "aac": ("aac -aac_coder fast", (1, 2, 3, 6, 8), (8000, 22_050, 44_100, 48_000, 96_000)),
    "latm": ("aac -aac_coder fast -mpegts_flags latm", (1, 2, 6), (44_100, 48_000)),
    "mp2": ("mp2", (1, 2), (16_000, 24_000, 44_100, 48_000)),
    "mp3": ("libmp3lame", (1, 2), (11_025, 22_050, 44_100)),
    "ac3": ("ac3", (1, 2, 4, 6), (32_000, 44_100, 48_000)),
    "eac3": ("eac3", (1, 2, 6), (48_000,)),
    "dts": ("dca -strict -2 -b:a 768k", (1, 2), (48_000,)),
    "truehd": ("truehd -strict -2", (2,), (48_000,)),
    "opus": ("libopus", (1, 2, 6), (48_000,)),
    "s302m": ("s302m -strict -2", (2, 8), (48_000,)),
    "vorbis": ("libvorbis", (1, 2, 6), (22_050, 44_100)),
    "flac": ("flac", (1, 2, 6, 8), (8000, 48_000, 96_000)),
    "alac": ("alac", (1, 2, 6), (44_100,)),
    "wma": ("wmav2", (1, 2), (44_100,)),
    "pcm": ("pcm_s16le", (1, 2, 5, 7, 8, 16), (8000, 44_100, 48_000)),
}
_H264 = "h264 h264-b h264-open h264-interlaced h264-refresh"
CONTAINERS = {  # file suffix: video codecs, audio codecs
    "ts": (f"{_H264} hevc mpeg1 mpeg2 mpeg4", "aac latm mp2 mp3 ac3 eac3 dts truehd opus s302m"),
    "m2ts": (f"{_H264} mpeg2", "ac3 eac3 dts mp2"),
    "mkv": (" ".join(VIDEO_ENCODERS), "aac mp2 mp3 ac3 eac3 dts truehd opus vorbis flac alac pcm"),
    "mp4": (f"{_H264} hevc mpeg2 mpeg4", "aac ac3 eac3 opus alac"),
    "mov": (f"{_H264} mpeg4 mjpeg", "aac alac pcm"),
    "flv": ("h264 h264-b", "aac mp3"),
    "mpg": ("mpeg1 mpeg2", "mp2 mp3"),
    "vob": ("mpeg2", "ac3 mp2"),
    "avi": ("h264 mpeg4 mjpeg", "mp3 ac3 pcm"),
    "asf": ("mpeg4", "wma"),
    "ogg": ("", "vorbis opus flac"),
    "wav": ("", "pcm"),
}
MULTI_TRACK_CONTAINERS = ("ts", "mkv", "mp4", "mov")
DETECTABLE_AUDIO = ("aac", "latm", "mp2", "mp3", "ac3", "eac3", "dts")

Packets = list[bytearray]


@dataclass
class Case:
    path: Path
    features: list[str] = field(default_factory=list)
    reference_path: Path | None = None  # the same streams with correct tables
    audio_index: int = 0  # of the main track, among the audio tracks
    has_video: bool = False
    gap_s: float = 0.0


def generate_case(seed: int, directory: Path) -> Case:
    rng = random.Random(seed)
    suffix = rng.choice([*CONTAINERS, *["ts"] * 7, *["mkv"] * 3, "mp4"])
    case = Case(directory / f"{seed}.{suffix}", [suffix])
    video_codecs, audio_codecs = (names.split() for names in CONTAINERS[suffix])
    video, audio = rng.choice(video_codecs or [""]), rng.choice(audio_codecs)
    case.has_video = bool(video) and rng.random() < 0.85
    if suffix in ("ts", "mkv", "flv") and rng.random() < 0.3:
        case.gap_s = rng.choice([1.5, 5, 40, 150 if suffix == "mkv" else 20])
        case.features.append(f"gap={case.gap_s}")
    inputs, options = _choose_audio_options(case, audio, rng)
    if case.has_video:
        is_variable = suffix in MULTI_TRACK_CONTAINERS and not video.startswith("mpeg")
        rate_hz = rng.choice([25, 25, 50, *([1, 5] if is_variable else [])])
        options += f" -map {len(inputs)} -c:v {VIDEO_ENCODERS[video]} -fps_mode passthrough"
        inputs.append(f"testsrc2=s=64x64:r={rate_hz}:d={DURATION_S},{_format_gap('setpts', case)}")
        case.features += video, f"{rate_hz}fps"
    if suffix in ("ts", "mkv") and rng.random() < 0.3:
        options += f" -output_ts_offset {rng.choice([100, 95_439] if suffix == 'ts' else [100])}"
        case.features.append("offset")
    if suffix == "mp4" and audio in ("aac", "opus") and rng.random() < 0.4:
        options += " -movflags frag_keyframe+empty_moov"
        case.features.append("fragmented")
    arguments = " ".join(f"-f lavfi -i {graph}" for graph in inputs) + options
    command = ["ffmpeg", "-v", "error", "-nostdin", "-y", *arguments.split(), "-threads", "1"]
    subprocess.run([*command, case.path], check=True, capture_output=True)
    if suffix == "ts" and audio in DETECTABLE_AUDIO and "two-tracks" not in case.features:
        _apply_ts_fault(case, rng.choice(list(TS_FAULTS)), rng)
    return case


def _format_gap(filter_name: str, case: Case) -> str:
    return rf"{filter_name}=PTS+gte(T\,{GAP_START_S})*{case.gap_s}/TB"


def _choose_audio_options(case: Case, codec: str, rng: random.Random) -> tuple[list[str], str]:
    """Return (lavfi graphs, output options)."""
    encoder, channel_counts, rates_hz = AUDIO_ENCODERS[codec]
    channel_count, rate_hz = rng.choice(channel_counts), rng.choice(rates_hz)
    suffix, beeps_s = case.features[0], [BEEP_S]
    case.features += codec, f"{channel_count}ch", f"{rate_hz}Hz"
    options = f" -c:a {encoder}"
    if suffix in MULTI_TRACK_CONTAINERS and rng.random() < 0.3:
        flags = "visual_impaired" if suffix == "ts" else rng.choice(["0", "visual_impaired"])
        options += f" -disposition:a:0 {flags} -disposition:a:1 default -metadata:s:a language=eng"
        beeps_s, case.audio_index = [DECOY_BEEP_S, BEEP_S], 1
        case.features.append("two-tracks")
    graphs = []
    for index, beep_s in enumerate(beeps_s):
        beep = rf"0.4*sin(2000*PI*t)*between(t\,{beep_s}\,{beep_s + 0.2})"
        pan = "|".join(f"c{channel}=c0" for channel in range(channel_count))
        source = f"aevalsrc={beep}:s={rate_hz}:d={DURATION_S}:n=256"
        graphs.append(f"{source},pan={channel_count}c|{pan},{_format_gap('asetpts', case)}")
        options += f" -map {index}"
    return graphs, options


def _apply_ts_fault(case: Case, name: str, rng: random.Random) -> None:
    data = case.path.read_bytes()
    case.reference_path = case.path.rename(case.path.with_suffix(".reference.ts"))
    packets = [bytearray(data[i : i + PACKET_BYTES]) for i in range(0, len(data), PACKET_BYTES)]
    case.path.write_bytes(b"".join(TS_FAULTS[name](packets, rng)))
    case.features.append(name)


def _get_pid(packet: bytearray) -> int:
    return int.from_bytes(packet[1:3]) & NULL_PID


def _drop_pids(*pids: int) -> Callable[[Packets, random.Random], Packets]:
    return lambda packets, _: [packet for packet in packets if _get_pid(packet) not in pids]


def _rewrite_pmt(packets: Packets, rewrite: Callable[[list[bytes]], list[bytes]]) -> Packets:
    """`rewrite` maps the entries, each a stream type and a PID. Descriptors are removed."""
    first = next(packet for packet in packets if _get_pid(packet) == PMT_PID)
    (section,) = SectionReader(bytes([tables.PMT])).parse_packet(bytes(first))
    entries = rewrite([header[:3] for header, _ in iter_entries(section.body[4:], 5)])
    section = replace(section, body=section.body[:4] + b"".join(e + b"\xf0\0" for e in entries))
    return [
        bytearray(section.to_packets(PMT_PID, 0, p[3] & 15)) if _get_pid(p) == PMT_PID else p
        for p in packets
    ]


def _set_wrong_types(packets: Packets, rng: random.Random) -> Packets:
    types = [0x02, 0x03, 0x04, 0x06, 0x0F, 0x11, 0x1B, 0x24, 0x80, 0x81, 0x82, 0x91]
    return _rewrite_pmt(packets, lambda old: [bytes([rng.choice(types)]) + e[1:] for e in old])


def _omit_entry(packets: Packets, rng: random.Random) -> Packets:
    return _rewrite_pmt(packets, lambda old: rng.sample(old, len(old) - 1))


def _list_absent_tracks(packets: Packets, _: random.Random) -> Packets:
    return _rewrite_pmt(packets, lambda old: [b"\x03\xe2\x00", b"\x1b\xe2\x01", *old])


def _delay_tables(packets: Packets, _: random.Random) -> Packets:
    count = len(packets) // 2
    return [p for i, p in enumerate(packets) if i > count or _get_pid(p) not in (0, PMT_PID)]


def _clear_random_access_flags(packets: Packets, _: random.Random) -> Packets:
    for packet in packets:
        if packet[3] & HAS_ADAPTATION and packet[4]:
            packet[5] &= ~0x40
    return packets


TS_FAULTS: dict[str, Callable[[Packets, random.Random], Packets]] = {
    "intact": lambda packets, _: packets,
    "no-tables": _drop_pids(0, 0x11, PMT_PID),
    "no-pat": _drop_pids(0),
    "no-pmt": _drop_pids(PMT_PID),
    "late-tables": _delay_tables,
    "wrong-types": _set_wrong_types,
    "omitted-entry": _omit_entry,
    "absent-tracks": _list_absent_tracks,
    "no-random-access-flags": _clear_random_access_flags,
}
