"""Random timelines of a match: the scores, the clock, and the periods without a score graphic."""

import random
from bisect import bisect_right
from dataclasses import dataclass

CLOCKS = ("up", "up", "up", "down", "stopping", "stopping", "tenths", "minutes", "none")
DISALLOWED_FRACTION = 0.1  # of the goals

Period = tuple[float, float]


@dataclass(frozen=True)
class Goal:
    position: float
    update_position: float  # when the graphic changes
    team: int
    points: int
    replay: Period = (0, 0)
    caption: Period = (0, 0)  # when the scorer's name replaces the graphic
    reversal_position: float | None = None  # when the graphic reverts, if it is disallowed

    def is_counted(self, position: float) -> bool:
        return self.update_position <= position < (self.reversal_position or float("inf"))


class Match:
    def __init__(self, rng: random.Random, duration_s: float) -> None:
        self._rng, self.duration_s = rng, duration_s
        self.clock, self._clock_offset_s = rng.choice(CLOCKS), rng.uniform(0, 3000)
        self.is_rugby = rng.random() < 0.3
        self._initial_scores = [rng.randint(0, 24 if self.is_rugby else 3) for _ in range(2)]
        start = rng.uniform(300, 2 * duration_s)
        self.interval = start, start + rng.choice((90, 180, 600))  # adverts, or half-time
        self.goals = self._create_goals()
        starts = [rng.uniform(0, duration_s) for _ in range(round(duration_s / 200))]
        self.replays = [(start, start + rng.uniform(6, 20)) for start in starts]
        self.replays += [goal.replay for goal in self.goals]
        self._running_s = self._create_stopping_clock()

    def get_scores(self, position: float) -> list[int]:
        scores = list(self._initial_scores)
        for goal in self.goals:
            scores[goal.team] += goal.points * goal.is_counted(position)
        return scores

    def format_clock(self, position: float) -> str:
        if self.clock == "stopping":
            position = bisect_right(self._running_s, position)
        elapsed_s = position + self._clock_offset_s
        if self.clock in ("down", "stopping", "tenths"):
            elapsed_s = -elapsed_s % 1200
        minutes, seconds = divmod(int(elapsed_s), 60)
        return {
            "up": f"{minutes:02}:{seconds:02}",
            "tenths": f"{minutes}:{seconds:02}.{int(elapsed_s * 10) % 10}",
            "minutes": f"{minutes + 1}'",
            "none": "LIVE",
        }.get(self.clock, f"{minutes}:{seconds:02}")

    def _create_goals(self) -> list[Goal]:
        rng, goals = self._rng, []
        position = rng.uniform(25, 400)
        while position < self.duration_s - 150:
            if self.interval[0] - 200 < position < self.interval[1] + 20:
                position = self.interval[1] + rng.uniform(20, 200)
                continue
            update = position + rng.choice((2, 4, 6, 10, 15, 30)) * rng.uniform(0.7, 1.3)
            replay_start = position + rng.uniform(12, 35)
            replay_end = replay_start + rng.uniform(15, 45)
            replay = replay_start, replay_end
            caption = replay_end, replay_end + rng.choice((0, 10, 20))
            team, points = rng.randrange(2), rng.choice((3, 5, 5)) if self.is_rugby else 1
            is_disallowed = rng.random() < DISALLOWED_FRACTION and position < self.duration_s - 300
            reversal = caption[1] + rng.uniform(10, 120) if is_disallowed else None
            goals.append(Goal(position, update, team, points, replay, caption, reversal))
            if reversal:
                position = reversal
            elif points == 5 and rng.random() < 0.7:  # the conversion
                position = replay_end + rng.uniform(25, 50)
                goals.append(Goal(position, position + 3, team, 2))
            position += 130 + rng.expovariate(1 / 350)
        return goals

    def _create_stopping_clock(self) -> list[int]:
        """Return the seconds of the recording in which a clock that stops for goals advances."""
        seconds, position = [], 0
        while position < self.duration_s + 60:
            running_s = self._rng.randint(6, 90)
            seconds += range(position, position + running_s)
            position += running_s + self._rng.choice((15, 25, 35, 60, 130))
        return [s for s in seconds if not any(0 < s - g.position < 70 for g in self.goals)]
