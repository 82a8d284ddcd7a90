import re

from hypothesis import given, settings
from hypothesis import strategies as st

from edgehl.media.nal import BitCursor, iter_nal_units, rewrite_headers

EMULATED_START_CODE = re.compile(rb"\x00\x00(?=[\x00-\x03])")
UNITS = st.lists(st.sampled_from([0, 0, 0, 1, 2, 3, 128, 255]), min_size=3, max_size=60).map(
    lambda payload: b"\x41" + bytes(payload) + b"\x80"
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(UNITS, min_size=1, max_size=3), st.sampled_from([0, 2, 4]), st.integers(-9, 9))
def test_editing_a_field_preserves_the_framing_and_other_bytes(units, length_size, increment):
    def frame_unit(unit):
        unit = EMULATED_START_CODE.sub(b"\0\0\3", unit)
        return (len(unit).to_bytes(length_size) if length_size else b"\0\0\1") + unit

    def increment_field(header):
        bits = BitCursor(header)
        bits.read_bits(8)
        bits.read_bits(16, increment)
        return bits.to_bytes()

    data = rewrite_headers(b"".join(map(frame_unit, units)), length_size, increment_field)
    rewritten = [data[start:end] for start, end in iter_nal_units(data, length_size)]
    assert not any(re.search(rb"\x00\x00[\x00-\x02]", unit) for unit in rewritten)
    assert [unit.replace(b"\0\0\3", b"\0\0") for unit in rewritten] == [
        unit[:1] + ((int.from_bytes(unit[1:3]) + increment) % 65536).to_bytes(2) + unit[3:]
        for unit in units
    ]


def test_exp_golomb_codes_are_decoded():
    bits = BitCursor(0b1_010_011_00100_0001000_00000.to_bytes(3))
    assert [bits.read_exp_golomb() for _ in range(5)] == [0, 1, 2, 3, 7]
