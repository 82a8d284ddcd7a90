"""Random designs of score graphic. They are drawn in grey, because the detector reads only luma."""

import random
from functools import cache
from string import ascii_uppercase

from PIL import Image, ImageDraw, ImageFont

from tools.video.score_matches import Match

CANVAS_SIZE = (1920, 1080)
FONTS = {  # docs/score-change.md lists their Debian packages
    "tuning": (
        "DejaVuSans-Bold.ttf",
        "DejaVuSansMono-Bold.ttf",
        "DejaVuSansCondensed.ttf",
        "Lato-Black.ttf",
        "Lato-Regular.ttf",
        "LiberationSans-BoldItalic.ttf",
        "LiberationSerif-Bold.ttf",
        "OpenSans-ExtraBold.ttf",
        "OpenSans-Regular.ttf",
        "Play-Bold.ttf",
        "Roboto-BlackItalic.ttf",
        "Roboto-Medium.ttf",
        "RobotoCondensed-Bold.ttf",
    ),
    "held_out": (
        "B612-Bold.otf",
        "Cabin-SemiBold.otf",
        "Cantarell-ExtraBold.otf",
        "Carlito-Bold.ttf",
        "FreeSansBoldOblique.ttf",
        "Inter-Regular.otf",
        "InterDisplay-Black.otf",
        "Jura-Bold.otf",
    ),
}
DARK_LEVELS, LIGHT_LEVELS = (8, 29, 33, 63, 71, 73), (250, 206, 209, 190)
LAYOUTS = {  # rows of cells
    "centre_score": (("clock", "home", "score", "away"),),
    "clock_last": (("home", "score", "away", "clock"),),
    "clock_below": (("home", "score", "away"), ("clock",)),
    "split": (("home", "home_score", "away_score", "away", "clock"),),
    "alternating": (("home", "home_score", "away", "away_score", "clock"),),
    "centre_clock": (("home", "home_score", "clock", "away_score", "away"),),
    "stacked": (("home", "home_score"), ("away", "away_score"), ("clock",)),
    "columns": (("home", "away", "clock"), ("home_score", "away_score")),
}
# Each is the cell's widest text, and a function of the time in seconds.
EXTRAS = {
    "shot_clock": ("88", lambda t: str(30 - int(t) % 27)),
    "period": ("2nd", lambda t: ("1st", "2nd")[t > 1200]),
    "added_time": ("+8", lambda t: "+3" if t % 1200 > 900 else ""),
    "sin_bin": ("8:88", lambda t: f"{(900 - t) // 60:.0f}:{-t % 60:02.0f}" * (400 < t < 900)),
    "down": ("2nd & 10", lambda t: f"{('1st', '2nd', '3rd')[int(t / 41) % 3]} & {t // 41 % 9:.0f}"),
    "shots": ("SOG 88", lambda t: f"SOG {t // 170 + t // 410:.0f}"),
    "sponsor": ("AIRWAYS", lambda t: ("AIRWAYS", "BET 24", "COLA")[int(t / 200) % 3]),
}
HIGHLIGHTED_S = 25  # for which some designs invert a new score's colours


@cache
def load_font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(name, size)


class Design:
    """One design of graphic, and the match that it displays. `split` is a key of `FONTS`."""

    def __init__(self, split: str, seed: int, duration_s: float) -> None:
        self.name = f"{split}-{seed}"
        rng = self._rng = random.Random(f"{self.name} design")
        self.match = Match(rng, duration_s)
        self.font, self.layout = rng.choice(FONTS[split]), rng.choice(list(LAYOUTS))
        self.font_size = rng.randint(30, 56)
        self.score_scale = rng.choice((1, 1, 1.15, 1.35))
        self.opacity = rng.choice((1, 1, 1, 1, 1, 0.9, 0.8, 0.7, 0.55, 0))
        self.extras = rng.sample(list(EXTRAS), rng.choice((0, 0, 1, 1, 2)))
        self._padding = rng.uniform(0.2, 0.6)
        self._anchor = rng.choice((0, 0, 0, 0.5, 1)), rng.choice((0, 0, 1))
        self._margin = rng.randint(60, 200), rng.randint(35, 90)
        self._teams = ["".join(rng.choices(ascii_uppercase, k=3)) for _ in range(2)]
        self._separator = rng.choice(("-", " - ", ":", "  "))
        self._palettes = [self._choose_palette() for _ in range(3)]
        if rng.random() < 0.3:  # one box, without borders between the cells
            self._palettes = self._palettes[:1] * 3
        self._has_ticker, self._has_logo = rng.random() < 0.25, rng.random() < 0.7
        self._has_time_of_day, self._has_team_bars = rng.random() < 0.15, rng.random() < 0.4
        self._hides_in_replays = rng.random() < 0.65
        self._inverts_new_score = rng.random() < 0.2
        self._animation_s = rng.choice((0, 0, 4, 8))
        self._card_position = rng.uniform(0, 2 * duration_s)

    def __str__(self) -> str:
        return (
            f"{self.name} {self.layout} {self.font} {self.font_size} px, opacity {self.opacity},"
            f" clock {self.match.clock} {' '.join(self.extras)}"
        )

    def draw_graphics(self, position: float) -> Image.Image:
        """Return the grey and alpha layer of `CANVAS_SIZE` that covers the video at `position`."""
        layer = Image.new("LA", CANVAS_SIZE)
        draw = ImageDraw.Draw(layer)
        self._draw_channel_graphics(draw, position)
        hidden = [self.match.interval, *self.match.replays * self._hides_in_replays]
        if not any(start <= position < end for start, end in hidden):
            self._draw_score_graphic(draw, position)
        return layer

    def _choose_palette(self) -> tuple[int, int]:
        dark, light = self._rng.choice(DARK_LEVELS), self._rng.choice(LIGHT_LEVELS)
        return (light, dark) if self.opacity > 0.75 and self._rng.random() < 0.35 else (dark, light)

    def _get_cells(self, position: float) -> dict[str, tuple[str, str]]:
        """Return the widest text and the current text of each cell."""
        match = self.match
        scores, widest = match.get_scores(position), "88" if match.is_rugby else "8"
        return {
            "clock": ("88:88" + ".8" * (match.clock == "tenths"), match.format_clock(position)),
            "home": ("MMM", self._teams[0]),
            "away": ("MMM", self._teams[1]),
            "home_score": (widest, str(scores[0])),
            "away_score": (widest, str(scores[1])),
            "score": (self._separator.join([widest] * 2), self._separator.join(map(str, scores))),
        } | {name: (text, get_text(position)) for name, (text, get_text) in EXTRAS.items()}

    def _get_palette(self, cell_name: str, position: float) -> tuple[int, ...]:
        palette = self._palettes[0 if cell_name in ("home", "away") else 2 - ("score" in cell_name)]
        is_new_score = any(
            0 <= position - goal.update_position < HIGHLIGHTED_S
            and cell_name in ("score", ("home_score", "away_score")[goal.team])
            for goal in self.match.goals
        )
        return palette[::-1] if is_new_score and self._inverts_new_score else palette

    def _draw_score_graphic(self, draw: ImageDraw.ImageDraw, position: float) -> None:
        cells, size = self._get_cells(position), self.font_size
        rows = [list(row) for row in LAYOUTS[self.layout]]
        rows[-1] += self.extras
        scales = {name: self.score_scale if "score" in name else 1 for name in cells}
        scales |= dict.fromkeys(EXTRAS, 0.75)
        fonts = {name: load_font(self.font, round(size * scales[name])) for name in cells}
        widths = {
            name: fonts[name].getlength(widest) + 2 * self._padding * size
            for name, (widest, _) in cells.items()
        }
        if self.layout == "columns":
            widths["home_score"] = widths["away_score"] = widths["home"]
        row_height = size * self.score_scale * (1.15 if len(rows) > 1 else 1.5)
        width, height = max(sum(map(widths.get, row)) for row in rows), row_height * len(rows)
        left, top = (
            margin + anchor * (canvas - 2 * margin - extent)
            for margin, anchor, canvas, extent in zip(
                self._margin, self._anchor, CANVAS_SIZE, (width, height), strict=True
            )
        )

        def draw_cell(box: tuple[float, ...], text: str, font, palette: tuple[int, ...]) -> None:
            draw.rectangle(box, (palette[0], round(255 * self.opacity)))
            centre = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
            outline = {"stroke_width": 0 if self.opacity else 3, "stroke_fill": "black"}
            draw.text(centre, text, (palette[1], 255), font, "mm", **outline)

        for index, row in enumerate(rows):
            x, y = left, top + index * row_height
            for name in row:
                box = x, y, x + widths[name], y + row_height
                draw_cell(box, cells[name][1], fonts[name], self._get_palette(name, position))
                if self._has_team_bars and name in ("home", "away"):
                    draw.rectangle((x, y, x + size / 5, box[3]), (110 + 60 * (name == "home"), 255))
                x += widths[name]
        if position > self._card_position:
            draw.rectangle((left + size, top - 22, left + size + 14, top - 2), "red")
        for goal in self.match.goals:
            whole = left, top, left + width, top + height
            if 0 < (remaining_s := goal.update_position - position) < self._animation_s:
                text = "GOAL" + " " * round(remaining_s)
                draw_cell(whole, text, fonts["score"], self._palettes[1])
            elif goal.caption[0] <= position < goal.caption[1]:
                text = f"{goal.position % 30:.0f} SCORER"
                draw_cell(whole, text, fonts["home"], self._palettes[0])

    def _draw_channel_graphics(self, draw: ImageDraw.ImageDraw, position: float) -> None:
        x = 150 if self._anchor == (1, 0) else 1620
        if self._has_logo:
            draw.text((x, 50), "SPORT 1", (255, 190), load_font(self.font, 46))
        if self._has_time_of_day:
            text = f"20:{(position + 1337) // 60 % 60:02.0f}"
            draw.text((x, 110), text, "white", load_font(self.font, 36), stroke_width=1)
        if self._has_ticker:
            font, (background, foreground) = load_font(self.font, 26), self._palettes[0]
            draw.rectangle((0, 1046, 1920, 1080), (background, 255))
            rng = random.Random(f"{self.name}{position // 12}")
            text = "      ".join(
                f"{''.join(rng.choices(ascii_uppercase, k=3))} {rng.randrange(4)}"
                for _ in range(18)
            )
            draw.text((-(position % 12) * 20, 1063), text, (foreground, 255), font, "lm")
