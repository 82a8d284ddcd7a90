"""NAL unit framing and header bit fields of H.264 and HEVC packets."""

from collections.abc import Callable, Iterator

START_CODE = b"\0\0\1"
HEADER_BYTES = 24  # covers every slice header field that is read, emulation prevention included


def iter_nal_units(data: bytes, length_size: int) -> Iterator[tuple[int, int]]:
    """Yield (start, end) offsets. `length_size` is the length prefix in bytes, 0 for Annex B."""
    if length_size:
        start = length_size
        while start < len(data):
            end = min(start + int.from_bytes(data[start - length_size : start]), len(data))
            if end > start:
                yield start, end
            start = end + length_size
        return
    code_offset = data.find(START_CODE)
    while code_offset >= 0:
        start = code_offset + len(START_CODE)
        code_offset = data.find(START_CODE, start)
        if (end := len(data) if code_offset < 0 else code_offset) > start:
            yield start, end


def find_header_end(data: bytes, start: int, end: int) -> int:
    """Return an offset past the unit's header that splits no emulation prevention sequence."""
    offset = start + HEADER_BYTES
    while offset < end and data[offset - 1] <= 3:
        offset += 1
    return min(offset, end)


def rewrite_headers(data: bytes, length_size: int, transform: Callable[[bytes], bytes]) -> bytes:
    """Apply `transform` to the header of each unit in `data`, and update the length prefixes."""
    view = memoryview(data)
    parts: list[bytes | memoryview] = []
    offset = 0
    for start, end in iter_nal_units(data, length_size):
        header_end = find_header_end(data, start, end)
        header = transform(data[start:header_end])
        prefix = (len(header) + end - header_end).to_bytes(length_size) if length_size else b""
        parts += view[offset : start - length_size], prefix, header
        offset = header_end
    return b"".join([*parts, view[offset:]])


class BitCursor:
    """Reads and edits a NAL unit's fields in order. Reading past the end raises ValueError."""

    def __init__(self, unit: bytes) -> None:
        unescaped = unit.replace(b"\0\0\3", b"\0\0")
        self._byte_count = len(unescaped)
        self._value = int.from_bytes(unescaped)
        self._remaining_bits = 8 * self._byte_count

    def read_bits(self, bit_count: int, increment: int = 0) -> int:
        """Return the next field, and add `increment` to it in place, modulo 2**`bit_count`."""
        self._remaining_bits -= bit_count
        mask = (1 << bit_count) - 1
        field = self._value >> self._remaining_bits & mask
        self._value ^= (field ^ (field + increment) & mask) << self._remaining_bits
        return field

    def read_exp_golomb(self) -> int:
        remainder = self._value & (1 << self._remaining_bits) - 1
        zero_count = self._remaining_bits - remainder.bit_length()
        return self.read_bits(2 * zero_count + 1) - 1

    def get_offset(self) -> int:
        """Return the offset of the next field, in bits."""
        return 8 * self._byte_count - self._remaining_bits

    def replace_bits(self, start: int, digits: str) -> None:
        """Replace the bits from offset `start` to the cursor with any number of `digits`."""
        old = f"{self._value:0{8 * self._byte_count}b}"
        new = old[:start] + digits + old[self.get_offset() :].rstrip("0")  # up to the stop bit
        self._byte_count = -(-len(new) // 8)
        self._value = int(new.ljust(8 * self._byte_count, "0"), 2)
        self._remaining_bits = 8 * self._byte_count - start - len(digits)

    def to_bytes(self) -> bytes:
        """Return the unit, with emulation prevention bytes."""
        unit = bytearray()
        for byte in self._value.to_bytes(self._byte_count):
            if byte <= 3 and unit.endswith(b"\0\0"):
                unit.append(3)
            unit.append(byte)
        return bytes(unit)
