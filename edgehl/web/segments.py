"""Serves segments: as stored, with shifted timestamps, or with their audio converted to AAC."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from edgehl.api.client import Client
from edgehl.api.errors import CallError
from edgehl.errors import EdgehlError
from edgehl.export.clips import get_audio_language
from edgehl.media.mpegts import shift_timestamps
from edgehl.media.segment_file import read_segment
from edgehl.web.daemon_client import DaemonClient
from edgehl.web.http_errors import make_http_error
from edgehl.web.query import parse_query, requests_aac

ROUTE = "/{token}/segments/{recording:[0-9]{1,18}}/{sequence:[0-9]{1,18}}.ts"
CONTENT_TYPE = "video/mp2t"
MAX_ACTIVE_CONVERSIONS, MAX_PENDING_CONVERSIONS = 2, 32

Json = dict[str, Any]


class SegmentHandlers:
    def __init__(self, daemon: DaemonClient) -> None:
        self._daemon = daemon
        self._executor = ThreadPoolExecutor(MAX_ACTIVE_CONVERSIONS, "aac")
        self._pending_count = 0

    def get_routes(self) -> list[web.RouteDef]:
        return [web.get(ROUTE, self._serve_segment)]

    async def _serve_segment(self, request: web.Request) -> web.StreamResponse:
        params = {name: int(request.match_info[name]) for name in ("recording", "sequence")}
        pts = parse_query(request).get("pts")
        segment = await self._daemon.call_method("playback.segment", params)
        if requests_aac(request):
            data = await self._convert_segment(request, params["recording"], segment)
        elif pts is None and segment.get("offset") is None:
            return web.FileResponse(segment["path"], headers={"Content-Type": CONTENT_TYPE})
        else:
            data = await asyncio.to_thread(_read_segment, segment)
        if pts is not None:
            await asyncio.to_thread(shift_timestamps, data, pts - segment["start_pts"])
        return web.Response(body=data, content_type=CONTENT_TYPE)

    async def _convert_segment(
        self, request: web.Request, recording_id: int, segment: Json
    ) -> bytearray:
        def fetch_context(client: Client) -> tuple[Json | None, str | None]:
            tracks = client.call("recordings.get", recording=recording_id)["tracks"]
            previous, sequence = None, segment["sequence"] - 1
            if sequence >= 0 and not segment["discontinuity"]:
                with suppress(CallError):  # it has been evicted
                    previous = client.call(
                        "playback.segment", recording=recording_id, sequence=sequence
                    )
            return previous, get_audio_language(tracks)

        def convert_segment() -> bytearray:
            if request.transport is None:  # the client has seeked or left while this was queued
                return bytearray()
            return _convert_audio(segment, previous, language)

        previous, language = await self._daemon.run_calls(fetch_context)
        if self._pending_count >= MAX_PENDING_CONVERSIONS:
            raise make_http_error("busy", f"{self._pending_count} audio conversions are pending")
        self._pending_count += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, convert_segment)
        finally:
            self._pending_count -= 1


def _convert_audio(segment: Json, previous: Json | None, language: str | None) -> bytearray:
    from edgehl.web.aac.segment import SegmentData, convert_segment

    def load_segment(fields: Json) -> SegmentData:
        data = bytes(_read_segment(fields))
        return SegmentData(data, fields["start"], fields["end"], fields["start_pts"])

    try:
        previous_data = load_segment(previous) if previous else None
    except web.HTTPNotFound:
        previous_data = None
    try:
        return convert_segment(load_segment(segment), previous_data, language)
    except EdgehlError as error:
        raise make_http_error("unsupported", str(error)) from None


def _read_segment(segment: Json) -> bytearray:
    try:
        return read_segment(Path(segment["path"]), segment.get("offset"), segment["size"])
    except OSError as error:
        message = f"cannot read segment {segment['sequence']}: {error.strerror}"
        raise make_http_error("not_found", message) from None
