"""A media playlist, whose entries are parsed on demand.

Parsing all of a six-hour playlist with `m3u8` takes 0.1 s and 7 MB, and a live playlist is
reloaded for every segment. So this only indexes the text, and gives `m3u8` one entry at a time.
"""

import bisect
import math
import re
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import m3u8

from edgehl.ingest.sources.http.url import resolve_url

MAX_SEGMENT_COUNT = 200_000
MAX_LINE_LENGTH = 16_384
DEFAULT_DURATION_S = 6.0
MIN_DURATION_S, MAX_DURATION_S = 0.01, 86_400.0

KEY_TAG, MAP_TAG, DATE_TAG = "#EXT-X-KEY:", "#EXT-X-MAP:", "#EXT-X-PROGRAM-DATE-TIME:"
# `m3u8` raises on a malformed value of any tag that it knows, so it gets only those that we use.
_ENTRY_TAGS = ("#EXTINF:", "#EXT-X-BYTERANGE:", "#EXT-X-GAP", "#EXT-X-DISCONTINUITY")
_HEADER_TAGS = (
    *("#EXT-X-TARGETDURATION:", "#EXT-X-MEDIA-SEQUENCE:", "#EXT-X-PLAYLIST-TYPE:"),
    *("#EXT-X-ENDLIST", "#EXT-X-START:"),
)
# A URI line, or in group 1 a tag that applies beyond its own entry.
_INDEXED_LINE = re.compile(
    rf"\n[^\S\n]*+(?:[^#\n].*|((?:{'|'.join((KEY_TAG, MAP_TAG, *_HEADER_TAGS))}).*))"
)
_FRACTION = re.compile(r"(TARGETDURATION: *[0-9]+)\.[0-9]*")
_DRM_KEY_FORMAT = re.compile(r'KEYFORMAT="?(?!identity)[\w.:]')
_BYTE_RANGE = re.compile(r"([0-9]{1,18})(?:@([0-9]{1,18}))?")


class InvalidPlaylistError(OSError):
    def __init__(self, detail: str) -> None:
        super().__init__(f"invalid HLS playlist: {detail}")


class Resource(NamedTuple):
    url: str
    byte_range: range | None = None


class Key(NamedTuple):
    method: str  # with the KEYFORMAT "identity"; otherwise "DRM"
    url: str
    iv: str  # 32 hexadecimal digits


class SegmentEntry(NamedTuple):
    media: Resource
    initialization: Resource | None
    key: Key | None
    duration_s: float
    is_discontinuous: bool
    is_gap: bool


def parse_tags(text: str) -> dict[str, Any]:
    try:
        return m3u8.parse(text)
    except (ValueError, KeyError, TypeError, OverflowError):
        raise InvalidPlaylistError("a tag has a malformed value") from None


def iter_lines(text: str) -> Iterator[str]:
    for line in text.splitlines():
        if len(line) > MAX_LINE_LENGTH and not line.startswith(("#EXT-X-DATERANGE", "#EXT-X-SES")):
            raise InvalidPlaylistError(f"a line exceeds {MAX_LINE_LENGTH} characters")
        if line := line.strip():
            yield line


class MediaPlaylist:
    def __init__(self, url: str, text: str, load_time: float | None = None) -> None:
        self.url = url
        self.load_time = time.monotonic() if load_time is None else load_time
        self._text = "\n" + text.replace("\r", "\n")
        self._offsets = array("I", [0])  # in `_text`: of each entry, then the last one's end
        # For each tag that applies to later segments too: the indices it appears at, and its lines.
        self._states: dict[str, tuple[list[int], list[str]]] = {
            tag: ([], []) for tag in (KEY_TAG, MAP_TAG)
        }
        self._byte_ranges: dict[int, range] = {}
        header = parse_tags(_FRACTION.sub(r"\1", "\n".join(self._index_entries())))
        self.first_sequence: int = header["media_sequence"] or 0
        self.end_sequence = self.first_sequence + len(self)
        self.target_duration_s = _clamp_duration(header.get("targetduration") or DEFAULT_DURATION_S)
        self.is_ended: bool = header["is_endlist"] or header["playlist_type"] == "vod"
        self.is_event: bool = header["playlist_type"] == "event"
        self.start_offset_s: float | None = header.get("start", {}).get("time_offset")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def get_uri(self, index: int) -> str:
        return self._get_lines(index)[-1]

    def get_entry(self, index: int) -> SegmentEntry:
        key_line, map_line = (self._find_state(tag, index) for tag in (KEY_TAG, MAP_TAG))
        fields = self._parse_entry(index, f"{key_line}\n{map_line}")
        initialization = key = None
        if section := fields.get("init_section"):
            byte_range = _parse_byte_range(section["byterange"]) if "byterange" in section else None
            initialization = Resource(resolve_url(self.url, section.get("uri", "")), byte_range)
        if (attributes := fields.get("key")) and attributes.get("method", "").upper() != "NONE":
            method = "DRM" if _DRM_KEY_FORMAT.search(key_line) else attributes.get("method", "")
            iv = attributes.get("iv", f"{self.first_sequence + index:x}").lower().removeprefix("0x")
            key = Key(
                method.upper(), resolve_url(self.url, attributes.get("uri", "")), iv.zfill(32)
            )
        media = Resource(resolve_url(self.url, fields["uri"]), self._get_byte_range(index))
        duration_s, is_gap = _clamp_duration(fields["duration"]), bool(fields["gap_tag"])
        return SegmentEntry(media, initialization, key, duration_s, fields["discontinuity"], is_gap)

    def get_duration_s(self, index: int) -> float:
        return _clamp_duration(self._parse_entry(index)["duration"])

    def sum_durations_s(self, start_index: int, end_index: int) -> float:
        return sum(map(self.get_duration_s, range(max(start_index, 0), min(end_index, len(self)))))

    def get_date_s(self, index: int) -> float | None:
        """Return the Unix time at which segment `index` starts, if the playlist has dates."""
        end = self._offsets[index + 1] if index < len(self) else len(self._text)
        offset = self._text.rfind(DATE_TAG, 0, end)
        with suppress(OSError, ValueError, OverflowError):
            if offset >= 0:
                date_index = bisect.bisect_right(self._offsets, offset) - 1
                line = self._text[offset : offset + MAX_LINE_LENGTH].partition("\n")[0]
                date_s = parse_tags(line)["program_date_time"].timestamp()
                return date_s + self.sum_durations_s(date_index, index)
        return None

    def find_index(self, offset_s: float) -> int:
        """Return the segment at `offset_s` from the start, or from the end if it is negative."""
        indices = range(len(self))
        remaining_s = abs(offset_s)
        for index in indices if offset_s >= 0 else reversed(indices):
            if (remaining_s := remaining_s - self.get_duration_s(index)) < 0:
                return index
        return len(self) if offset_s >= 0 else 0

    def _index_entries(self) -> list[str]:
        """Fill `_offsets` and `_states`, and return the header's lines."""
        header: dict[str, str] = {}
        offsets = self._offsets
        for match in _INDEXED_LINE.finditer(self._text):
            if (line := match[1]) is None:
                offsets.append(match.end())
                if len(offsets) > MAX_SEGMENT_COUNT + 1:
                    raise InvalidPlaylistError(f"it has more than {MAX_SEGMENT_COUNT} segments")
            elif line.startswith((KEY_TAG, MAP_TAG)):
                self._add_state(line.strip())
            else:
                header.setdefault(line.partition(":")[0], line.strip())
        for start, end in pairwise([*offsets, len(self._text)]):
            if end - start > MAX_LINE_LENGTH:
                list(iter_lines(self._text[start:end]))  # raises for an overlong line
        return list(header.values())

    def _add_state(self, line: str) -> None:
        indices, lines = self._states[line[: line.index(":") + 1]]
        # A segment may have a key for each key format, of which only "identity" is usable.
        if not (indices[-1:] == [len(self)] and _DRM_KEY_FORMAT.search(line)):
            indices.append(len(self))
            lines.append(line)

    def _find_state(self, tag: str, index: int) -> str:
        """Return the last line of `tag` that precedes segment `index`, or an empty string."""
        indices, lines = self._states[tag]
        position = bisect.bisect_right(indices, index) - 1
        return lines[position] if position >= 0 else ""

    def _get_lines(self, index: int) -> list[str]:
        """Return the tags of segment `index`, then its URI."""
        index = range(len(self))[index]
        return list(iter_lines(self._text[self._offsets[index] : self._offsets[index + 1]]))

    def _parse_entry(self, index: int, state_lines: str = "") -> dict[str, Any]:
        *tags, uri = self._get_lines(index)
        lines = [f"#EXTINF:{self.target_duration_s},", state_lines]  # the default duration
        lines += (tag for tag in tags if tag.startswith(_ENTRY_TAGS))
        return parse_tags("\n".join([*lines, uri]))["segments"][0]

    def _get_byte_range(self, index: int) -> range | None:
        """A range without an offset follows the previous segment's."""
        values = []
        start_index = index
        while start_index >= 0 and start_index not in self._byte_ranges:
            if not (value := self._parse_entry(start_index).get("byterange")):
                break
            values.append(value)
            start_index -= 1
            if "@" in value:
                break
        byte_range = self._byte_ranges.get(start_index)
        for value in reversed(values):
            byte_range = _parse_byte_range(value, byte_range.stop if byte_range else 0)
        if byte_range:
            self._byte_ranges = {index: byte_range}
        return byte_range


def _parse_byte_range(value: str, default_offset: int = 0) -> range:
    if not (match := _BYTE_RANGE.fullmatch(value.strip())) or not int(match[1]):
        raise InvalidPlaylistError("a byte range is not LENGTH[@OFFSET]")
    offset = int(match[2] or default_offset)
    return range(offset, offset + int(match[1]))


def _clamp_duration(duration_s: float) -> float:
    if isinstance(duration_s, float) and math.isnan(duration_s):
        return DEFAULT_DURATION_S
    return min(max(duration_s, MIN_DURATION_S), MAX_DURATION_S)
