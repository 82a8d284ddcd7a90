"""HTTP handlers for playlists and thumbnails. Query parameters map to RPC parameters."""

import base64
import re
import secrets
from bisect import bisect_left
from collections import deque
from operator import itemgetter
from typing import Any
from urllib.parse import urlencode

from aiohttp import hdrs, web

from edgehl.export import playlists
from edgehl.export.library import render_library
from edgehl.web.daemon_client import DaemonClient
from edgehl.web.http_errors import make_http_error
from edgehl.web.query import parse_query, requests_aac

# libav, and so mpv and Kodi, ignores EXT-X-START and starts an unfinished playlist this many
# segments from its end. Its first load of a span therefore lists no more than that.
LIBAV_START_SEGMENTS = 3
MAX_NEW_SESSIONS = 256


class MediaHandlers:
    def __init__(self, daemon: DaemonClient) -> None:
        self._daemon = daemon
        self._cached_segments: list[dict[str, Any]] = []  # of the last requested window
        self._new_sessions: deque[str] = deque(maxlen=MAX_NEW_SESSIONS)  # with no load yet

    def get_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/{token}/live.m3u8", self._serve_live_playlist),
            web.get("/{token}/span.m3u8", self._serve_span_playlist),
            web.get("/{token}/bookmark.m3u8", self._serve_bookmark_playlist),
            web.get("/{token}/reel.m3u8", self._serve_reel_playlist),
            web.get("/{token}/library.m3u", self._serve_library),
            web.get("/{token}/thumbnail.jpg", self._serve_thumbnail),
        ]

    async def _serve_live_playlist(self, request: web.Request) -> web.Response:
        params = parse_query(request)
        window = await self._fetch_window(params)
        if not window["clips"]:
            message = f"the buffer has no segments of recording {window['recording']}"
            raise make_http_error("not_found", message)
        if "recording" not in params:
            return _make_master_response(request, window, "live.m3u8", params)
        return _make_playlist_response(request, playlists.render_window_playlist(window))

    async def _fetch_window(self, params: dict[str, Any]) -> Any:
        """Players reload every few seconds, so request only the segments that are not cached."""
        cached = self._cached_segments
        after = cached[-1]["sequence"] - 1 if cached else -1
        window = await self._daemon.call_method("playback.window", params | {"after": after})
        for clip in window["clips"]:
            if cached:
                # An overlap of one segment validates the cache.
                if clip["segments"][:1] != cached[-1:] or clip["start"] < cached[0]["start"]:
                    self._cached_segments = []
                    return await self._fetch_window(params)
                first_index = bisect_left(cached, clip["start"], key=itemgetter("start"))
                clip["segments"] = cached[first_index:-1] + clip["segments"]
            self._cached_segments = clip["segments"]
        return window

    async def _serve_span_playlist(self, request: web.Request) -> web.Response:
        params = parse_query(request)
        session = params.pop("session", None)
        span = await self._daemon.call_method("playback.span", params)
        (clip,) = span["clips"]
        needs_session = session is None and not clip["complete"] and _is_libav(request)
        if needs_session or "recording" not in params:
            return self._redirect_to_span(request, span, params)
        if session in self._new_sessions:
            self._new_sessions.remove(session)
            if not clip["complete"]:
                del clip["segments"][LIBAV_START_SEGMENTS:]
        return _make_playlist_response(request, playlists.render_span_playlist(span))

    def _redirect_to_span(
        self, request: web.Request, playback: dict[str, Any], params: dict[str, Any]
    ) -> web.Response:
        if _is_libav(request):
            self._new_sessions.append(session := secrets.token_hex(8))
            params = params | {"session": session}
        return _make_master_response(request, playback, "span.m3u8", params)

    async def _serve_bookmark_playlist(self, request: web.Request) -> web.Response:
        playback = await self._daemon.call_method("playback.bookmark", parse_query(request))
        clips = playback["clips"]
        if len(clips) == 1 and not (clips[0]["complete"] or clips[0]["truncated"]):  # still growing
            span = {"start": clips[0]["start"], "end": clips[0]["end"]}
            return self._redirect_to_span(request, playback, span)
        return _make_clips_response(request, playback)

    async def _serve_reel_playlist(self, request: web.Request) -> web.Response:
        params = parse_query(request) | {"whole_segments": True}
        reel = await self._daemon.call_method("reels.get", params)
        if not reel["clips"]:
            raise make_http_error("not_found", "there is no highlight to play yet")
        return _make_clips_response(request, reel)

    async def _serve_library(self, request: web.Request) -> web.Response:
        """Its URLs are absolute, since a phone saves the file before a player opens it."""

        def get_url(recording_id: int) -> str:
            return f"{reel_url}?{urlencode({'recording': recording_id, **request.query})}"

        if unknown_names := parse_query(request).keys() - {"length", "replays"}:
            raise make_http_error("invalid_params", f"invalid parameter {min(unknown_names)}")
        scheme = "https" if request.headers.get(hdrs.X_FORWARDED_PROTO) == "https" else "http"
        reel_url = f"{scheme}://{request.host}/{request.match_info['token']}/reel.m3u8"
        text = await self._daemon.run_calls(lambda client: render_library(client, get_url))
        return web.Response(text=text, content_type="audio/x-mpegurl")

    async def _serve_thumbnail(self, request: web.Request) -> web.Response:
        thumbnail = await self._daemon.call_method("bookmarks.thumbnail", parse_query(request))
        return web.Response(body=base64.b64decode(thumbnail["data"]), content_type="image/jpeg")


def _is_libav(request: web.Request) -> bool:
    """Players set their own User-Agent, but libav's HTTP client always offers ICY metadata."""
    return "Icy-MetaData" in request.headers


def _make_clips_response(request: web.Request, playback: dict[str, Any]) -> web.Response:
    """At a discontinuity tag, VLC 3 restarts its decoders and discards a second of queued video."""
    tag_gaps = "LibVLC/" not in request.headers.get(hdrs.USER_AGENT, "")
    return _make_playlist_response(request, playlists.render_clips_playlist(playback, tag_gaps))


def _make_master_response(
    request: web.Request, playback: dict[str, Any], endpoint: str, params: dict[str, Any]
) -> web.Response:
    """Point to `endpoint` with an explicit recording: the latest may change between reloads."""
    uri = f"{endpoint}?{urlencode({'recording': playback['recording'], **params})}"
    return _make_playlist_response(request, playlists.render_master_playlist(playback, uri))


def _make_playlist_response(request: web.Request, text: str) -> web.Response:
    if requests_aac(request):  # every URI already has a query string
        text = re.sub(r"(?m)^[^#\n].*", r"\g<0>&audio=aac", text)
    return web.Response(body=text.encode(), content_type="application/vnd.apple.mpegurl")
