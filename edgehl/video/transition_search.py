"""Finds logo wipes and dissolves, by decoding mostly where picture sizes predict one."""

from collections.abc import Iterable, Iterator

from edgehl.models.loader import Model
from edgehl.records import Span
from edgehl.video.boundary_search import FrameSource, Search
from edgehl.video.frames import Frame
from edgehl.video.inspection_plan import plan_inspections
from edgehl.video.logos import Logo, LogoPair, pair_logos
from edgehl.video.replays import MAX_REPLAY_S, MAX_UNCUED_REPLAY_S
from edgehl.video.transitions import Boundary
from edgehl.video.wipe_inspector import CONTEXT_GAP_S, WipeInspector
from edgehl.video.wipe_predictor import predict_wipes

# Predicted wipes are inspected first. The budgets, in frames, are for the remainder of a range.
MIN_LOG_ODDS, MAX_PREDICTIONS = 0.5, 3
FRAME_BUDGET = 30  # for a first logo; each search without a replay spends all of it
PARTNER_FRAME_BUDGET = 90
MAX_PARTNER_SEARCHES = 2
MIN_DOUBTFUL_REPLAY_S = 30.0
EXTENSION_S = 15.0  # of the range, while a logo has no partner
WIPE_RADIUS_S = 0.4  # assumed around the frame that shows the most of a logo


class TransitionSearch:
    """One search. Replays lie between logo wipes, so finding one wipe widens it for the partner.

    Unless `expects_pairs`, the partner is searched for only where it is predicted.
    """

    def __init__(
        self, source: FrameSource, model: Model, start_range: Span, expects_pairs: bool
    ) -> None:
        self._source, self._model, self._start_range = source, model, start_range
        self._expects_pairs = expects_pairs
        self._inspector = WipeInspector(source)
        self._searched_positions: list[float] = []  # of the logos whose partner was searched for

    def find_boundaries(self) -> Search[list[Boundary]]:
        """Return, in order, transitions in `start_range` and the wipe that closes a replay."""
        inspector, sizes = self._inspector, self._source.read_sizes(self._start_range)
        odds = predict_wipes(self._model, sizes, self._start_range)
        for position in odds.find_peaks(MIN_LOG_ODDS)[:MAX_PREDICTIONS]:
            if not any(a.position < position < b.position for a, b in self._pair_logos()[0]):
                inspector.inspect_prediction(position)
                yield from self._find_partners()
        for span in plan_inspections(sizes, odds, inspector.inspected, FRAME_BUDGET):
            if all(_may_be_mispaired(pair, span) for pair in self._pair_logos()[0]):
                inspector.inspect_span(span)
                yield from self._find_partners()
        boundaries = [*inspector.dissolves, *self._iter_wipes()]
        return sorted(boundaries, key=lambda boundary: boundary.start)

    def _find_partners(self) -> Search[None]:
        while len(self._searched_positions) < MAX_PARTNER_SEARCHES:
            new = [s for s in self._pair_logos()[1] if s.position not in self._searched_positions]
            if not new:
                return
            logo = max(new, key=lambda logo: logo.novelty)
            self._searched_positions.append(logo.position)
            yield from self._find_partner(logo)

    def _find_partner(self, logo: Logo) -> Search[None]:
        """Try the frames already decoded, the predictions, a plan, and then later predictions."""
        self._inspect_spans(logo, self._inspector.list_matching_spans(logo))
        pairs, _ = self._pair_logos()
        start = pairs[-1][1].position if pairs else self._start_range.start
        usual = Span(start, logo.position + MAX_UNCUED_REPLAY_S)
        yield from self._inspect_predictions(logo, usual)
        if self._expects_pairs and self._is_single(logo):
            sizes = self._source.read_sizes(usual)
            odds = predict_wipes(self._model, sizes, usual)
            spans = plan_inspections(sizes, odds, self._inspector.inspected, PARTNER_FRAME_BUDGET)
            self._inspect_spans(logo, spans)
        yield from self._inspect_predictions(logo, Span(usual.end, logo.position + MAX_REPLAY_S))

    def _inspect_spans(self, logo: Logo, spans: Iterable[Span]) -> None:
        for span in spans:
            if self._is_single(logo):
                self._inspector.inspect_span(span)

    def _inspect_predictions(self, logo: Logo, within: Span) -> Search[None]:
        """The range grows in steps, so that a short replay is reported early."""
        start, end = within.start, max(within.start + EXTENSION_S, self._start_range.end)
        while self._is_single(logo) and start < within.end:
            step = Span(start, min(end, within.end))
            yield step.end
            odds = predict_wipes(self._model, self._source.read_sizes(step), step)
            for position in odds.find_peaks(MIN_LOG_ODDS)[:MAX_PREDICTIONS]:
                if self._is_single(logo):
                    self._inspector.inspect_prediction(position)
            start, end = end, end + EXTENSION_S

    def _pair_logos(self) -> tuple[list[LogoPair], list[Logo]]:
        return pair_logos(self._inspector.logos, self._start_range.end + CONTEXT_GAP_S)

    def _is_single(self, logo: Logo) -> bool:
        return any(single is logo for single in self._pair_logos()[1])

    def _iter_wipes(self) -> Iterator[Boundary]:
        pairs, singles = self._pair_logos()
        # Partners share one image, because they are sampled at different stages of the animation.
        wipes = [(logo.position, pair[0]) for pair in pairs for logo in pair]
        for position, logo in [*wipes, *((s.position, s) for s in singles if s.is_certain)]:
            image = Frame(position, logo.frame.pixels)
            yield Boundary(position - WIPE_RADIUS_S, position + WIPE_RADIUS_S, image, True)


def _may_be_mispaired(pair: LogoPair, span: Span) -> bool:
    """Return whether a wipe in `span` would show that `pair` encloses the play between replays."""
    opening, closing = pair
    is_long = closing.position - opening.position > MIN_DOUBTFUL_REPLAY_S
    return is_long and span.end < opening.position
