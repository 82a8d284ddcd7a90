"""A rewrite of MPEG-2 video (ISO/IEC 13818-2) that crops each picture to its top rows.

Each row of macroblocks starts a slice, so the sequence header gets a smaller height and the slices
below it are removed. Blocks that are predicted from below that height are approximate.
"""

from edgehl.media.nal import START_CODE

PICTURE, LAST_SLICE, SEQUENCE_HEADER, EXTENSION = 0x00, 0xAF, 0xB3, 0xB5  # start code values
SEQUENCE_EXTENSION, PICTURE_CODING_EXTENSION = 1, 8
FRAME_PICTURE = 3  # a value of picture_structure
MACROBLOCK_ROWS = 16
HEIGHT_STEP = 2 * MACROBLOCK_ROWS  # each field has whole macroblocks


class SliceCropper:
    """Crops the packets of one stream, in decoding order, to at least the top `fraction`."""

    def __init__(self, fraction: float) -> None:
        self._min_fraction = fraction
        self._row_count = LAST_SLICE  # of macroblocks, in a cropped frame
        self.fraction = 1.0  # since the last sequence header; 1 in MPEG-1, whose slices span rows

    def crop_packet(self, data: bytes) -> bytes:
        units = data.split(START_CODE)[1:]
        kept, row_count = [b""], self._row_count
        for index, unit in enumerate(units):
            code = unit[0] if unit else PICTURE
            if code == SEQUENCE_HEADER:
                following = units[index + 1] if index + 1 < len(units) else b""
                unit = self._crop_header(unit, _is_extension(following, SEQUENCE_EXTENSION))
            elif _is_extension(unit, PICTURE_CODING_EXTENSION):
                row_count = self._row_count // (1 if unit[3] & 3 == FRAME_PICTURE else 2)
            if not row_count < code <= LAST_SLICE:
                kept.append(unit)
        return START_CODE.join(kept)

    def _crop_header(self, unit: bytes, is_mpeg2: bool) -> bytes:
        sizes = int.from_bytes(unit[1:4])  # 12 bits of width, and 12 of height
        height = sizes & 0xFFF
        cropped_height = -(-round(height * self._min_fraction) // HEIGHT_STEP) * HEIGHT_STEP
        if not (is_mpeg2 and 0 < cropped_height < height):
            self._row_count, self.fraction = 2 * LAST_SLICE, 1.0
            return unit
        self._row_count, self.fraction = cropped_height // MACROBLOCK_ROWS, cropped_height / height
        return unit[:1] + (sizes - height + cropped_height).to_bytes(3) + unit[4:]


def _is_extension(unit: bytes, identifier: int) -> bool:
    return len(unit) > 3 and unit[0] == EXTENSION and unit[1] >> 4 == identifier
