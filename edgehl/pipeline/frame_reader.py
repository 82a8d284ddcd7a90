"""Random access to downscaled frames, decoded on demand."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain, starmap

from edgehl.media.decoder_process import DecoderProcess
from edgehl.pipeline.cpu_budget import CpuBudget
from edgehl.records import Gop, GopReader, Span
from edgehl.system.allocator import release_free_memory
from edgehl.video.frames import BAND_HEIGHT, HEIGHT, WIDTH, Frame
from edgehl.video.imaging import Pixels
from edgehl.video.picture_sizes import CONTEXT_S, PictureSizes
from edgehl.video.score_graphic import LUMA_HEIGHT, LUMA_WIDTH
from edgehl.video.thumbnail import MIN_GOOD_RATING, rate_thumbnail

MAX_KEYFRAME_AGE_S = 2.1  # further into a GOP, reference frames substitute for the keyframe
REFERENCE_INTERVAL_S = 0.5  # between those substitutes
MAX_GOP_PICTURES = 600  # a search decodes no further into a GOP
MIN_APPROXIMATED_BYTES = 25_000  # of the largest picture
MAX_CACHED_KEYFRAMES = 48  # a band takes 12 KB
MAX_SHARED_KEYFRAMES = 8  # of 43 KB, that were decoded whole for their bands
TOLERANCE_S = 1e-3
THUMBNAIL_HEIGHT = 216
THUMBNAIL_OFFSETS_S = (0.5, -1.5, 2.5, -3.5)  # from the peak, in order of preference


class FrameReader:
    """A `FrameSource`. It returns no frames where video is deleted, corrupt or over budget."""

    def __init__(self, gop_reader: GopReader, decoder: DecoderProcess, budget: CpuBudget) -> None:
        self._gop_reader = gop_reader
        self._decoder = decoder
        self._budget = budget
        # Caches, by the position of the GOP.
        self._keyframes: dict[float, Frame | None] = {}
        self._reference_frames: dict[float, list[Frame]] = {}

    def read_sizes(self, within: Span) -> PictureSizes:
        start = max(within.start - CONTEXT_S, 0.0)
        return PictureSizes(self._gop_reader.iter_gops(start, within.end + CONTEXT_S))

    def read_keyframe(self, position: float) -> Frame | None:
        gop = self._find_gop(position)
        if gop is None:
            return None
        gop_start = gop.pictures[0].position
        if position - gop_start <= MAX_KEYFRAME_AGE_S:
            if gop_start not in self._keyframes:
                self._cache_keyframe(gop_start, self._decode_keyframe(gop))
            return self._keyframes[gop_start]
        if gop_start not in self._reference_frames:
            frames = self._reference_frames[gop_start] = []
            for frame in self.iter_reference_frames(gop_start):
                if not frames or frame.position - frames[-1].position >= REFERENCE_INTERVAL_S:
                    frames.append(frame)
        latest_first = reversed(self._reference_frames[gop_start])
        return next(
            (f for f in latest_first if 0 <= position - f.position < MAX_KEYFRAME_AGE_S), None
        )

    def read_next_keyframe(self, position: float) -> Frame | None:
        starts = (
            gop.pictures[0].position
            for gop in self._gop_reader.iter_gops(position, position + MAX_KEYFRAME_AGE_S)
        )
        start = next((start for start in starts if start >= position), None)
        return self.read_keyframe(position + REFERENCE_INTERVAL_S if start is None else start)

    def read_frames(self, position: float, duration_s: float) -> list[Frame]:
        gop = self._find_gop(position)
        if gop is None:
            return []
        gop_start = gop.pictures[0].position
        start = gop_start if position - gop_start <= MAX_KEYFRAME_AGE_S else position
        end = start + duration_s
        return [f for f in self._iter_frames(gop, start, end, False) if f.position <= end]

    def iter_reference_frames(self, position: float) -> Iterator[Frame]:
        if gop := self._find_gop(position):
            yield from self._iter_frames(gop, position, math.inf, references_only=True)

    def iter_anchor_frames(self, within: Span) -> Iterator[Frame]:
        start, end = max(within.start, 0.0) + TOLERANCE_S, within.end + TOLERANCE_S
        if within.start == within.end:
            yield from filter(None, [self.read_keyframe(within.start)])
            return
        for gop in list(self._gop_reader.iter_gops(start, end)):
            anchors = _remove_b_pictures(gop) if self._can_approximate(gop) else gop
            yield from self._iter_frames(anchors, 0.0, end, references_only=True)

    def read_luma(self, position: float) -> tuple[float, Pixels] | None:
        """Return the position and the luma of the keyframe at or before `position`."""
        frame = self._decode_near(position)
        luma = self._decoder.scale_luma((LUMA_WIDTH, LUMA_HEIGHT)) if frame else None
        return (frame.position, luma) if frame and luma is not None else None

    def create_thumbnail(self, position: float, is_shared: bool = False) -> bytes | None:
        """Return a JPEG of a keyframe near `position`. If `is_shared`, searches reuse the frame."""
        best_rating, best_jpeg = -math.inf, None
        for offset_s in THUMBNAIL_OFFSETS_S:
            if frame := self._decode_near(position + offset_s):
                if is_shared:
                    self._keyframes[frame.position] = frame
                if (rating := rate_thumbnail(frame)) > best_rating:
                    best_rating, best_jpeg = rating, self._decoder.encode_jpeg(THUMBNAIL_HEIGHT)
                if rating >= MIN_GOOD_RATING:
                    break
        return best_jpeg

    def get_cached_frames(self) -> list[Frame]:
        frames = chain(self._keyframes.values(), *self._reference_frames.values())
        return sorted(filter(None, frames), key=lambda frame: frame.position)

    def clear_cache(self) -> None:
        self._keyframes.clear()
        self._reference_frames.clear()

    def _cache_keyframe(self, position: float, frame: Frame | None) -> None:
        self._keyframes.setdefault(position, frame)
        if len(self._keyframes) > MAX_CACHED_KEYFRAMES:
            del self._keyframes[next(iter(self._keyframes))]

    def _iter_frames(
        self, gop: Gop, start: float, end: float, references_only: bool
    ) -> Iterator[Frame]:
        """Decode only the pictures that precede, in decoding order, one presented by `end`."""
        pictures = gop.pictures[:MAX_GOP_PICTURES]
        indices = (index for index, picture in enumerate(pictures) if picture.position <= end)
        prefix = replace(gop, pictures=gop.pictures[: max(indices, default=0) + 1])
        gop_start = gop.pictures[0].position
        decoded = self._decode_gop(prefix, references_only)
        for frame in decoded:
            if self._budget.update_balance() <= 0:
                return
            if frame.position < gop_start + TOLERANCE_S:
                self._cache_keyframe(gop_start, frame)
            if frame.position >= start - TOLERANCE_S:
                yield frame

    def _decode_near(self, position: float) -> Frame | None:
        """Bypass the cache, so that the result is the decoder's last frame."""
        gop = self._find_gop(position)
        if gop and position - gop.pictures[0].position > MAX_KEYFRAME_AGE_S:
            for frame in self._decode_gop(gop, references_only=True):
                is_near = frame.position > position - REFERENCE_INTERVAL_S
                if is_near or self._budget.update_balance() <= 0:
                    return frame
        return self._decode_keyframe(gop) if gop else None

    def _decode_keyframe(self, gop: Gop) -> Frame | None:
        """Draining after one packet also works in open GOPs, unlike libav's keyframe-only mode.

        A second packet is tried because the first may hold only one field.
        """
        for count in (1, 2):
            prefix = replace(gop, pictures=gop.pictures[:count])
            for frame in self._decode_gop(prefix, references_only=False):
                return frame
        return None

    def _decode_gop(self, gop: Gop, references_only: bool) -> Iterator[Frame]:
        return self._decode_rows(gop, references_only, HEIGHT)

    def _decode_rows(self, gop: Gop, references_only: bool, height: int) -> Iterator[Frame]:
        if not self._decoder.has_context:  # a search starts: its arrays replace the audio stage's
            release_free_memory()
        size, fraction = (WIDTH, height), height / HEIGHT
        decoded = self._decoder.decode_gop(gop, size, references_only, top_fraction=fraction)
        return starmap(Frame, decoded)

    def _can_approximate(self, gop: Gop) -> bool:
        """Return whether `gop` is worth cropping, and decoding without its B pictures.

        Both corrupt some blocks of P pictures, and most of them if the frame has few rows.
        """
        max_size = max(picture.size for picture in gop.pictures)
        return max_size >= MIN_APPROXIMATED_BYTES and self._decoder.can_crop(gop)

    def _find_gop(self, position: float) -> Gop | None:
        if self._budget.update_balance() <= 0:
            return None
        position = max(position, 0.0) + TOLERANCE_S
        result = None
        # Recordings seldom start on a keyframe, so the first GOP may start after position 0.
        for gop in self._gop_reader.iter_gops(position, max(position, MAX_KEYFRAME_AGE_S)):
            if result and gop.pictures[0].position > position:
                break
            result = gop
        return result and replace(result, pictures=result.pictures[:MAX_GOP_PICTURES])


def _remove_b_pictures(gop: Gop) -> Gop:
    latest = accumulate((picture.position for picture in gop.pictures), max)
    pairs = zip(gop.pictures, latest, strict=True)
    return replace(gop, pictures=[picture for picture, end in pairs if picture.position == end])


class BandReader(FrameReader):
    """A `FrameSource` of top bands. It shares keyframes with `full_reader`."""

    def __init__(self, full_reader: FrameReader) -> None:
        super().__init__(full_reader._gop_reader, full_reader._decoder, full_reader._budget)
        self._full_reader = full_reader

    def _decode_keyframe(self, gop: Gop) -> Frame | None:
        if frame := self._full_reader._keyframes.get(gop.pictures[0].position):
            return frame.copy_band()
        return super()._decode_keyframe(gop)

    def _decode_gop(self, gop: Gop, references_only: bool) -> Iterator[Frame]:
        if self._can_approximate(gop):
            yield from self._decode_rows(gop, references_only, BAND_HEIGHT)
            return
        shared, gop_start = self._full_reader._keyframes, gop.pictures[0].position
        for frame in super()._decode_gop(gop, references_only):
            if frame.position < gop_start + TOLERANCE_S and len(shared) < MAX_SHARED_KEYFRAMES:
                shared.setdefault(gop_start, frame)
            yield frame.copy_band()
