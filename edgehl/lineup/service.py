"""Answers queries about channels and their guide, from the configuration and its line-ups."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from edgehl.config.settings import Settings
from edgehl.guide_event import GuideEvent
from edgehl.lineup.channel import Channel
from edgehl.lineup.state import LineupState

if TYPE_CHECKING:
    from edgehl.ingest.events import TableEvent
    from edgehl.lineup.guide import Guide
    from edgehl.lineup.loader import LineupLoader

log = logging.getLogger(__name__)

CLOSE_TIMEOUT_S = 1.0


class _ChannelIndex:
    def __init__(self, groups: Sequence[Sequence[Channel]]) -> None:
        self.groups = groups
        self.channels = tuple(channel for group in groups for channel in group)
        later_first = self.channels[::-1]  # so that the first of several namesakes remains
        self.by_id = {channel.id: channel for channel in later_first}
        self.by_name = {_fold_name(channel.name): channel for channel in later_first}
        self.by_number = {channel.number: channel for channel in later_first}


class LineupService:
    """Thread-safe. No method waits for a server.

    `on_change` is called on a line-up's thread, with no lock held.
    """

    def __init__(self, settings: Settings, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._lock = threading.Lock()  # serialises updates; queries read immutable snapshots
        self._configured: tuple[Channel, ...] = ()
        self._loaders: dict[str, LineupLoader] = {}
        self._index = _ChannelIndex([])
        self.update_settings(settings)

    def update_settings(self, settings: Settings) -> None:
        """Apply `settings`, and reload every line-up. Its channels remain meanwhile."""
        previous, loaders = self._loaders, {}
        for name, lineup in settings.lineups.items():
            from edgehl.lineup.loader import LineupLoader

            loader = previous.get(name)
            if not loader or loader.settings != lineup:
                state = loader.state if loader else LineupState()
                loader = LineupLoader(name, lineup, self._handle_change, state)
            loaders[name] = loader
        self._configured = tuple(Channel(n, n, None, s) for n, s in settings.sources.items())
        self._loaders = loaders
        for name, loader in previous.items():
            if loaders.get(name) is not loader:
                loader.stop()
        self._update_index()
        for name, loader in loaders.items():
            loader.request_reload() if previous.get(name) is loader else loader.start()

    def close(self) -> None:
        for loader in self._loaders.values():
            loader.stop()
        for loader in self._loaders.values():
            loader.join(CLOSE_TIMEOUT_S)

    def list_channels(self) -> Sequence[Channel]:
        return self._index.channels

    def find_channel(self, id_name_or_number: str | int) -> Channel | None:
        """Try a string as an id, then a name, then a number. Try an integer as a number first."""
        index, text = self._index, str(id_name_or_number)
        if isinstance(id_name_or_number, int) and text in index.by_number:
            return index.by_number[text]
        if channel := index.by_id.get(text) or index.by_name.get(_fold_name(text)):
            return channel
        return index.by_number.get(text.strip().lstrip("0").replace("-", "."))

    def find_channel_by_service(
        self, network_id: int | None, stream_id: int | None, service_id: int
    ) -> Channel | None:
        """An id of None, here or in the line-up, matches any."""
        for loader in self._loaders.values():
            for service, channel in loader.state.services.items():
                if (
                    service.service_id == service_id
                    and stream_id in (None, service.stream_id)
                    and (service.network_id is None or network_id in (None, service.network_id))
                ):
                    return channel
        configured = [c for c in self._configured if c.source.programme == service_id]
        return configured[0] if len(configured) == 1 else None

    def find_event(self, channel_id: str, time_s: float) -> GuideEvent | None:
        guide = self._get_guide(channel_id)
        return guide.find_event(channel_id, time_s) if guide else None

    def get_event(self, channel_id: str, event_id: str) -> GuideEvent | None:
        guide = self._get_guide(channel_id)
        return guide.get_event(channel_id, event_id) if guide else None

    def list_events(
        self,
        channel_id: str | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
        title: str | None = None,
        after: tuple[float, str] | None = None,
        limit: int = 1000,
    ) -> list[tuple[Channel, GuideEvent]]:
        """Return the events that overlap `start_s` to `end_s` and whose title contains `title`.

        They are ordered by `(event.start, channel.id)`, and follow the pair `after`. Without
        `channel_id` this scans every guide, so it is too slow for a capture thread.
        """
        results: list[tuple[Channel, GuideEvent]] = []
        for loader in self._loaders.values():
            if not (guide := (state := loader.state).guide):
                continue
            from edgehl.lineup.guide import EventQuery

            candidates: Iterable[Channel | None] = state.channels
            if channel_id is not None:
                candidates = [self._index.by_id.get(channel_id)]
            channels = {channel.id: channel for channel in candidates if channel}
            query = EventQuery(
                -math.inf if start_s is None else start_s,
                math.inf if end_s is None else end_s,
                title or "",
                after or (-math.inf, ""),
                limit,
            )
            events = guide.list_events(list(channels), query)
            results += [(channels[key], event) for key, event in events]
        return sorted(results, key=lambda pair: (pair[1].start, pair[0].id))[:limit]

    def get_tuner_count(self, lineup: str | None) -> int | None:
        """Return None if it is unknown, and for a multiplex, whose services share one tuner."""
        loader = self._loaders.get(lineup or "")
        if not loader or loader.state.type == "multiplex":
            return None
        return loader.settings.tuners or loader.state.tuner_count

    def needs_tables(self, channel: Channel) -> bool:
        """Return whether a capture of `channel` must call `add_stream_tables`."""
        loader = self._loaders.get(channel.lineup or "")
        return loader is not None and loader.state.type == "multiplex"

    def add_stream_tables(self, channel: Channel, event: "TableEvent") -> None:
        if loader := self._loaders.get(channel.lineup or ""):
            loader.add_table(event)

    def is_loading(self) -> bool:
        """Return whether a line-up has no list yet, so that an unknown channel may still appear."""
        return any(loader.state.updated is None for loader in self._loaders.values())

    def get_status(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "type": (state := loader.state).type,
                "state": "failing" if state.error else "ok" if state.is_loaded else "loading",
                "problem": state.error or state.warning,
                "channels": len(state.channels),
                "skipped": state.skipped_count,
                "events": state.guide.event_count if state.guide else 0,
                "tuners": self.get_tuner_count(name),
                "updated": state.updated,
            }
            for name, loader in self._loaders.items()
        ]

    def _get_guide(self, channel_id: str) -> "Guide | None":
        channel = self._index.by_id.get(channel_id)
        loader = self._loaders.get(channel.lineup or "") if channel else None
        return loader.state.guide if loader else None

    def _update_index(self) -> None:
        with self._lock:
            lists = [loader.state.channels for loader in self._loaders.values()]
            if (groups := [self._configured, *lists]) != self._index.groups:
                self._index = _ChannelIndex(groups)

    def _handle_change(self) -> None:
        self._update_index()
        try:
            self._on_change()
        except Exception:  # a listener's failure must not stop the refreshes
            log.exception("cannot apply a change of line-up")


def _fold_name(name: str) -> str:
    return " ".join(name.casefold().split())
