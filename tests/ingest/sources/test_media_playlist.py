import pytest

from edgehl.ingest.sources.hls.media_playlist import (
    MAX_LINE_LENGTH,
    InvalidPlaylistError,
    MediaPlaylist,
)

LINES = (
    *("#EXTM3U", "#EXT-X-TARGETDURATION:4", "#EXT-X-MEDIA-SEQUENCE:7"),
    *("#EXT-X-PROGRAM-DATE-TIME:1970-01-01T00:01:40Z", "#EXTINF:3,", "a.ts"),
    *('#EXT-X-KEY:METHOD=AES-128,URI="key"', "# a comment", "#EXT-X-DISCONTINUITY", "b.ts"),
    "#EXT-X-ENDLIST",
)


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\r", " \n\n\t", "\n \n"])
def test_line_endings_and_white_space_do_not_change_the_entries(separator):
    playlist = MediaPlaylist("http://127.0.0.1/live.m3u8", separator.join(LINES))
    first, second = map(playlist.get_entry, range(len(playlist)))
    assert (playlist.first_sequence, playlist.is_ended, playlist.get_uri(1)) == (7, True, "b.ts")
    assert (first.duration_s, first.key, first.is_discontinuous) == (3, None, False)
    assert (second.duration_s, second.key.method, second.is_discontinuous) == (4, "AES-128", True)
    assert [playlist.get_date_s(index) for index in range(3)] == [100, 103, 107]


def test_an_overlong_line_is_refused_before_its_entry_is_used():
    with pytest.raises(InvalidPlaylistError, match="a line exceeds"):
        MediaPlaylist("http://127.0.0.1/", "\n".join([*LINES, "c" * (MAX_LINE_LENGTH + 1)]))
