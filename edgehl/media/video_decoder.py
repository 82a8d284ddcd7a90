"""Decodes GOPs at the lowest cost that libav allows.

The child process imports this, so it avoids the modules that `decoder_server.py` lists.
"""

import math
from collections.abc import Iterator, Sequence

import av
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter

from edgehl.media.h264 import crop_extradata, crop_packet
from edgehl.media.mpeg2 import SliceCropper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from edgehl.records import CodedPicture, Gop

SOFTWARE = "software"
CROPPED_CODECS = ("h264", "mpeg2video")
TICKS_PER_S = 90_000  # of the timestamps that identify pictures inside libav
# Corrupt input can fail any decoder once. Hardware is disabled for a codec after this many
# consecutive failures on GOPs that software decodes.
MAX_HARDWARE_FAILURES = 3
NO_PIXEL_LIMITS = (2**31 - 1, 2**31 - 1)
MAX_REORDER_DEPTH = 16  # in H.264 and HEVC
LIBAV_ERRORS = (av.FFmpegError, ValueError, RuntimeError)
JPEG_QUANTISER = "4"  # 2 to 31; about quality 75 in libjpeg

Image = tuple[bytes, int]  # packed pixels, and the bytes per row


class DecodedFrame:
    """A full-size frame. It references megabytes of decoder memory, so do not retain it.

    A cropped frame has `height_ratio` times the requested rows, and so has each scaled image.
    """

    def __init__(
        self,
        frame: av.VideoFrame,
        pixel_aspect: float,
        scaler: VideoReformatter,
        height_ratio: float,
    ) -> None:
        self.position = (frame.pts or 0) / TICKS_PER_S
        self._aspect_ratio = pixel_aspect * frame.width / frame.height
        self._frame = frame
        self._scaler, self._height_ratio = scaler, height_ratio

    def scale_image(self, width: int, height: int, pixel_format: str) -> Image:
        height = max(round(height * self._height_ratio), height)
        (plane,) = self._scale_frame(width, height, pixel_format).planes
        return bytes(plane), plane.line_size

    def encode_jpeg(self, height: int) -> bytes:
        """Return a JPEG with square pixels."""
        width = 2 * round(height * min(max(self._aspect_ratio, 0.5), 2.5) / 2)
        encoder = av.CodecContext.create("mjpeg", "w")
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuvj420p"
        encoder.thread_count = 1
        encoder.options = {"qmin": JPEG_QUANTISER, "qmax": JPEG_QUANTISER}
        # Via RGB, because JPEG's colour matrix is BT.601 whatever the source's.
        rgb = self._scale_frame(width, height, "rgb24")
        frame = rgb.reformat(format="yuvj420p", dst_colorspace="ITU601", threads=1)
        frame.pts = None
        return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))

    def _scale_frame(self, width: int, height: int, pixel_format: str) -> av.VideoFrame:
        """Scaling precedes conversion, which avoids a full-size copy."""
        return self._scaler.reformat(
            self._frame, width, height, pixel_format, interpolation="AREA", threads=1
        )


def _measure_reorder_depth(pictures: Sequence["CodedPicture"]) -> int:
    """Return the maximum number of pictures decoded before a picture and presented after it."""
    positions = [picture.position for picture in pictures[:MAX_REORDER_DEPTH]]
    return max(sum(other > own for other in positions[:i]) for i, own in enumerate(positions))


class VideoDecoder:
    """Decodes on the calling thread. Undecodable pictures are omitted and counted.

    `hardware` names a libav wrapper such as `v4l2m2m` or a device type such as `vaapi`. Frames
    of more than `max_pixels`, in software and in hardware, are rejected before they are allocated.
    """

    def __init__(
        self, hardware: str | None = None, max_pixels: tuple[int, int] = NO_PIXEL_LIMITS
    ) -> None:
        self.in_use = hardware or SOFTWARE  # from the first frame on, the last frame's decoder
        self.frame_count = 0
        self.error_count = 0
        self.open_error: str | None = None  # the latest
        self.top_fraction = 1.0  # of each picture's rows to decode; below 1 only in CROPPED_CODECS
        self._hardware = hardware
        self._max_pixels = max_pixels
        self.hardware_failures: dict[str, int] = {}  # by codec
        self._context: VideoCodecContext | None = None
        self._context_key: tuple[str, bytes | None, bool, float] | None = None
        self._context_backend = SOFTWARE
        self._slice_cropper: SliceCropper | None = None
        self._scaler = VideoReformatter()
        self._min_position = math.inf  # of the first keyframe since the last reset

    def decode_gop(self, gop: "Gop", references_only: bool = False) -> Iterator[DecodedFrame]:
        """Decode `gop` independently and lazily, so that stopping early skips the remainder."""
        self.reset_references()
        yield from self.decode_next_gop(gop, references_only, drain=True)

    def decode_next_gop(
        self, gop: "Gop", references_only: bool = False, drain: bool = False
    ) -> Iterator[DecodedFrame]:
        """Continue from the previous GOP. Without `drain`, the last frames come with the next."""
        failure_count = self.hardware_failures.get(gop.codec, 0)
        use_hardware = self._hardware is not None and failure_count < MAX_HARDWARE_FAILURES
        if use_hardware:
            error_count, has_output = self.error_count, False
            for frame in self._decode_pictures(gop, True, references_only, drain):
                has_output = True
                self.hardware_failures[gop.codec] = 0
                yield frame
            if has_output or (self.error_count == error_count and not drain):
                return
        for frame in self._decode_pictures(gop, False, references_only, drain):
            if use_hardware:
                use_hardware = False
                self._record_hardware_failure(gop.codec)
            yield frame

    def drain_frames(self) -> Iterator[DecodedFrame]:
        """Yield the frames buffered for reordering, then reset."""
        yield from self._send_packet(None)
        self.reset_references()

    def reset_references(self) -> None:
        """Discard the buffered frames and references."""
        self._min_position = math.inf
        if self._context_backend == "v4l2m2m":
            # libav cannot flush this wrapper: it keeps queued frames, and once drained it accepts
            # no packets. The next decode reopens it.
            self._context = self._context_key = None
        elif self._context is not None:
            self._context.flush_buffers()

    def release_context(self) -> None:
        """Free the codec context, about 30 MB for HD. The next decode reopens it."""
        self._context = self._context_key = None
        self._scaler = VideoReformatter()

    def _decode_pictures(
        self, gop: "Gop", use_hardware: bool, references_only: bool, drain: bool
    ) -> Iterator[DecodedFrame]:
        if self._context_key != (gop.codec, gop.extradata, use_hardware, self.top_fraction):
            yield from self.drain_frames()
            self._open_context(gop, use_hardware)
        if self._context is None or not gop.pictures:
            self.error_count += 1
            return
        self._min_position = min(self._min_position, gop.pictures[0].position - 1e-3)
        # H.264 streams need not signal the depth, and libav drops frames until it has inferred it.
        reorder_depth = _measure_reorder_depth(gop.pictures)
        self._context.reorder_depth = max(self._context.reorder_depth, reorder_depth)
        for picture in gop.pictures:
            # An open GOP's leading pictures reference the previous GOP, so after a reset they are
            # never output. Those that are references are still needed to number later pictures.
            is_optional = references_only or picture.position < self._min_position
            self._context.skip_frame = "NONREF" if is_optional else "DEFAULT"
            if (packet := self._read_packet(picture, gop.extradata or b"")) is not None:
                yield from self._send_packet(packet)
        if drain:
            yield from self.drain_frames()

    def _open_context(self, gop: "Gop", use_hardware: bool) -> None:
        self.release_context()
        self._context_key = (gop.codec, gop.extradata, use_hardware, self.top_fraction)
        self._context_backend = self._hardware if use_hardware and self._hardware else SOFTWARE
        is_sliced = self.top_fraction < 1 and gop.codec == "mpeg2video"
        self._slice_cropper = SliceCropper(self.top_fraction) if is_sliced else None
        name, device = gop.codec, None
        wrapper = f"{name.removesuffix('video')}_{self._hardware}"  # mpeg2video has mpeg2_v4l2m2m
        try:
            if use_hardware and wrapper in av.codecs_available:
                name = wrapper
            elif use_hardware and self._hardware:
                device = HWAccel(self._hardware, allow_software_fallback=False)
            context: VideoCodecContext = av.CodecContext.create(name, "r", hwaccel=device)  # type: ignore[assignment]
            context.thread_count = 1
            context.options = {
                "skip_loop_filter": "all",  # blocking artefacts vanish in downscaling
                "max_pixels": str(self._max_pixels[use_hardware]),
            }
            if gop.extradata and self._slice_cropper:
                context.extradata = self._slice_cropper.crop_packet(gop.extradata)
            elif gop.extradata and self.top_fraction < 1:
                context.extradata = crop_extradata(gop.extradata, self.top_fraction)
            elif gop.extradata:
                context.extradata = gop.extradata
            context.open()
            if device and not context.is_hwaccel:
                raise ValueError(f"the {self._hardware} device does not support {name}")
        except LIBAV_ERRORS as error:
            self.open_error = f"cannot open the {name} decoder: {error}"
            if use_hardware:
                self._record_hardware_failure(gop.codec, MAX_HARDWARE_FAILURES)
        else:
            self._context = context

    def _read_packet(self, picture: "CodedPicture", extradata: bytes) -> av.Packet | None:
        data = picture.read()
        if self._slice_cropper:
            data = self._slice_cropper.crop_packet(data)
        elif self.top_fraction < 1:
            try:
                data = crop_packet(data, extradata, self.top_fraction)
            except ValueError:
                data = b""
        if not data:  # retention deleted the segment, or the SPS is corrupt
            self.error_count += 1
            return None
        packet = av.Packet(len(data))  # allocated by libav, with the padding that it requires
        packet.update(data)
        packet.pts = round(picture.position * TICKS_PER_S)
        return packet

    def _send_packet(self, packet: av.Packet | None) -> Iterator[DecodedFrame]:
        if self._context is None:
            return
        try:
            frames = self._context.decode(packet)
        except LIBAV_ERRORS:
            self.error_count += 1
            return
        pixel_aspect = float(self._context.sample_aspect_ratio or 1)
        cropper = self._slice_cropper
        height_ratio = cropper.fraction / self.top_fraction if cropper else 1.0
        self.frame_count += len(frames)
        while frames:
            frame = frames.pop(0)
            if frame.pts is None or frame.pts < self._min_position * TICKS_PER_S:
                continue
            if frame.is_corrupt:
                self.error_count += 1
            else:
                self.in_use = self._context_backend
                yield DecodedFrame(frame, pixel_aspect, self._scaler, height_ratio)

    def _record_hardware_failure(self, codec: str, count: int = 1) -> None:
        self.hardware_failures[codec] = self.hardware_failures.get(codec, 0) + count
