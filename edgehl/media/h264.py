"""The H.264 sequence parameter set (SPS): its parser, and a rewrite that crops the picture.

A decoder stops at the last macroblock row that the SPS declares. With a smaller height it decodes
only the top of each picture, and skips the entropy decoding of the remainder, which no decoder
option does. Blocks that are predicted from below that row are approximate.
"""

from collections.abc import Iterator

from edgehl.media.nal import START_CODE, BitCursor, iter_nal_units

SLICE, IDR, SPS = 1, 5, 7  # NAL unit types
HIGH_PROFILES = {100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135}
MACROBLOCK_ROWS = 16


def get_length_size(extradata: bytes) -> int:
    """Return the size in bytes of each NAL unit's length prefix, or 0 for Annex B."""
    return (extradata[4] & 3) + 1 if len(extradata) > 4 and extradata[0] == 1 else 0


def iter_parameter_sets(extradata: bytes) -> Iterator[bytes]:
    """Yield the NAL units of an avcC record or of Annex B `extradata`."""
    if not get_length_size(extradata):
        yield from (extradata[start:end] for start, end in iter_nal_units(extradata, 0))
        return
    offset = 5
    for count_mask in (31, 255):  # of the SPSs, then of the PPSs
        count, offset = int.from_bytes(extradata[offset : offset + 1]) & count_mask, offset + 1
        for _ in range(count):
            start = offset + 2
            offset = start + int.from_bytes(extradata[offset:start])
            yield from filter(None, [extradata[start:offset]])


def read_sps_fields(bits: BitCursor) -> tuple[int, int, int, int]:
    """Read up to pic_height_in_map_units_minus1, exclusive (H.264, 7.3.2.1.1).

    Return chroma_format_idc, and the widths in bits of the slice header's colour_plane_id,
    frame_num and pic_order_cnt_lsb. An absent field has width 0.
    """
    read_bits, read_golomb = bits.read_bits, bits.read_exp_golomb
    profile_idc = read_bits(32) >> 16 & 255
    read_golomb()  # seq_parameter_set_id
    chroma_format, colour_plane_bits = 1, 0
    if profile_idc in HIGH_PROFILES:
        chroma_format = read_golomb()
        colour_plane_bits = 2 * read_bits(1) if chroma_format == 3 else 0
        read_golomb(), read_golomb(), read_bits(1)  # bit depths, transform bypass
        for index in range((12 if chroma_format == 3 else 8) * read_bits(1)):
            if read_bits(1):
                _skip_scaling_list(bits, 16 if index < 6 else 64)
    frame_num_bits = read_golomb() + 4
    poc_type = read_golomb()
    poc_bits = read_golomb() + 4 if poc_type == 0 else 0
    if poc_type == 1:
        read_bits(1), read_golomb(), read_golomb()
        for _ in range(read_golomb()):
            read_golomb()
    read_golomb(), read_bits(1), read_golomb()  # references, gaps, width
    return chroma_format, colour_plane_bits, frame_num_bits, poc_bits


def _skip_scaling_list(bits: BitCursor, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.read_exp_golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def crop_sps(unit: bytes, fraction: float) -> bytes:
    """Return an SPS for the top `fraction` of the picture. Raise ValueError if it is truncated."""
    bits = BitCursor(unit)
    chroma_format, *_ = read_sps_fields(bits)
    start = bits.get_offset()
    map_unit_count = bits.read_exp_golomb() + 1
    field_count = 2 - bits.read_bits(1)
    flags = bits.read_bits(field_count)  # mb_adaptive_frame_field_flag, direct_8x8_inference_flag
    has_cropping = bits.read_bits(1)
    left, right, top, bottom = (has_cropping and bits.read_exp_golomb() for _ in range(4))
    # Vertical sizes are in crop units: two rows of each field in 4:2:0, else one.
    map_unit_size = MACROBLOCK_ROWS // (2 if chroma_format == 1 else 1)
    height = top + max(round((map_unit_count * map_unit_size - top - bottom) * fraction), 1)
    last_map_unit, bottom = (height - 1) // map_unit_size, -height % map_unit_size
    codes = [_encode_exp_golomb(value) for value in (last_map_unit, left, right, top, bottom)]
    codes.insert(1, f"{2 - field_count}{flags:0{field_count}b}1")
    bits.replace_bits(start, "".join(codes))
    return bits.to_bytes()


def crop_packet(data: bytes, extradata: bytes, fraction: float) -> bytes:
    """Return `data` as Annex B, with every SPS cropped."""
    extents = iter_nal_units(data, get_length_size(extradata))
    return _crop_units((data[start:end] for start, end in extents), fraction)


def crop_extradata(extradata: bytes, fraction: float) -> bytes:
    """Return `extradata` as Annex B, with every SPS cropped."""
    return _crop_units(iter_parameter_sets(extradata), fraction)


def _crop_units(units: Iterator[bytes], fraction: float) -> bytes:
    cropped = (crop_sps(unit, fraction) if unit[0] & 31 == SPS else unit for unit in units)
    return START_CODE.join([b"", *cropped])


def _encode_exp_golomb(value: int) -> str:
    digits = f"{value + 1:b}"
    return "0" * (len(digits) - 1) + digits
