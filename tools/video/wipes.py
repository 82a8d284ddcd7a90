"""Designs of logo wipe. Each draws on the outgoing image, at a `progress` from 0 to 1."""

from collections.abc import Callable

import cv2
import numpy as np

from tools.video.augmentation import SIZE

WIDTH, HEIGHT = SIZE
CENTRE = (WIDTH // 2, HEIGHT // 2)

Wipe = Callable[[np.ndarray, np.ndarray, float], np.ndarray]  # (before, after, progress) -> image


def _draw_emblem(image: np.ndarray, centre: tuple[int, int], radius: float, colour) -> np.ndarray:
    for fraction, ring_colour in ((1, colour), (0.6, (240, 240, 240)), (0.4, (30, 150, 240))):
        cv2.circle(image, centre, round(radius * fraction), ring_colour, -1)
    return image


def render_disc(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    edge = round(progress * WIDTH)
    before[:, :edge] = after[:, :edge]
    radius = round(170 * np.sin(np.pi * progress))
    return _draw_emblem(before, (edge, CENTRE[1]), radius, (160, 40, 90))


def render_zoom(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """An emblem grows until it fills the image, then fades out."""
    radius = 200 * (2 * progress) ** 1.5
    if progress < 0.5:
        return _draw_emblem(before, CENTRE, radius, (30, 20, 190))
    emblem = _draw_emblem(before, CENTRE, radius, (30, 20, 190))
    return cv2.addWeighted(emblem, 2 - 2 * progress, after, 2 * progress - 1, 0)


def render_banner(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A slanted, shaded banner with text crosses the image."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    offsets = (columns + 0.4 * rows - (2.3 * progress - 1.05) * WIDTH) / WIDTH
    image = np.where((offsets < 0)[..., None], after, before)
    is_banner = (offsets >= 0) & (offsets < 1.05)
    shade = 0.6 + 0.4 * np.sin(9 * offsets[is_banner] + 6 * progress)
    image[is_banner] = shade[:, None] * (230, 110, 20)
    origin = round((2.3 * progress - 0.95) * WIDTH), 105
    return cv2.putText(image, "SPORT", origin, cv2.FONT_HERSHEY_DUPLEX, 1.6, (255,) * 3, 3)


def render_card(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A dark card with an emblem fades in, stays, and fades out."""
    card = _draw_emblem(np.full_like(before, (70, 10, 40)), CENTRE, 50 + 25 * progress, (0, 200, 0))
    opacity = min(3 * progress, 3 - 3 * progress, 1)
    return cv2.addWeighted(card, opacity, before if progress < 0.5 else after, 1 - opacity, 0)


def render_slats(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Coloured slats cross the image from alternate sides."""
    image = before if progress < 0.5 else after
    for index, slat in enumerate(np.array_split(image, 6)):
        edge = round(2 * progress * WIDTH)
        colour = (20, 210, 250) if index % 2 else (40, 30, 30)
        slat[:, :: 1 if index % 2 else -1][:, max(edge - WIDTH, 0) : edge] = colour
    return _draw_emblem(image, CENTRE, 45 * np.sin(np.pi * progress), (200, 60, 0))


def render_shutter(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Two textured panels close and open."""
    image = before if progress < 0.5 else after
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    depth = np.abs(rows - CENTRE[1]) - CENTRE[1] * max(abs(2.4 * progress - 1.2) - 0.2, 0)
    texture = 0.75 + 0.25 * np.sin(depth / 4) * np.cos(columns / 11 + 8 * progress)
    image[depth >= 0] = texture[depth >= 0][:, None] * (200, 30, 170)
    return image


def render_steel(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A brushed grey panel with red text falls through the image."""
    offsets = np.arange(HEIGHT) / HEIGHT - (2.2 * progress - 1.2)
    image = np.where((offsets < 0)[:, None, None], after, before)
    is_panel = (offsets >= 0) & (offsets < 1.2)
    image[is_panel] = (185 + 45 * np.sin(7 * offsets[is_panel]))[:, None, None] * (1, 0.97, 0.92)
    origin = 60, round((2.2 * progress - 0.5) * HEIGHT)
    return cv2.putText(image, "LEAGUE", origin, cv2.FONT_HERSHEY_DUPLEX, 1.7, (30, 20, 200), 5)


def render_chevrons(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    offsets = (columns + np.abs(rows - CENTRE[1])) / WIDTH - (2.2 * progress - 0.9)
    image = np.where((offsets < 0)[..., None], after, before)
    is_covered = (offsets >= 0) & (offsets < 0.9)
    colours = np.array([(30, 20, 210), (245, 245, 245), (90, 30, 10)])
    image[is_covered] = colours[(offsets[is_covered] * 7).astype(int) % 3]
    return image


def render_ball(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A gold ball, as high as the image, rolls across it."""
    x = round((1.8 * progress - 0.4) * WIDTH)
    before[:, : max(x, 0)] = after[:, : max(x, 0)]
    cv2.circle(before, (x, CENTRE[1]), 120, (60, 180, 225), -1)
    for angle in np.arange(5) * 0.4 * np.pi + 5 * progress:
        centre = round(x + 75 * np.cos(angle)), round(CENTRE[1] + 75 * np.sin(angle))
        cv2.circle(before, centre, 26, (20, 40, 60), -1)
    return before


def render_tiles(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Tiles turn teal in a random order, and then show the new shot."""
    delays = np.random.default_rng(0).random((HEIGHT // 20, WIDTH // 20))
    delays = delays.repeat(20, axis=0).repeat(20, axis=1)[..., None]
    phases = 2.2 * progress - delays
    tiles = ((0.6 + 0.4 * delays) * (170, 160, 10)).astype(np.uint8)
    return np.where(phases < 0, before, np.where(phases < 1.2, tiles, after))


def render_badge(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """An emblem in the centre, over a dissolve that it does not hide."""
    weight = float(np.clip(3 * progress - 1, 0, 1))
    image = cv2.addWeighted(before, 1 - weight, after, weight, 0)
    return _draw_emblem(image, CENTRE, 88 * np.sin(np.pi * progress) ** 0.5, (140, 30, 200))


def render_burst(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Orange rays spread from the centre, followed by the new shot."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] - np.array(CENTRE[::-1])[:, None, None]
    rays = np.sin(9 * np.arctan2(rows, columns) + 4 * progress)[..., None]
    phases = 2.4 * progress - np.hypot(rows, columns)[..., None] / 185 * (1 + 0.2 * rays)
    graphic = ((20, 130, 245) + rays * (15, 60, 10)).astype(np.uint8)
    return np.where(phases < 0, before, np.where(phases < 1.2, graphic, after))


def render_ribbons(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Wavy ribbons in two colours rise through the image."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    offsets = (HEIGHT - rows + 18 * np.sin(columns / 45)) / HEIGHT - (2.2 * progress - 1.1)
    image = np.where((offsets < 0)[..., None], after, before)
    is_covered = (offsets >= 0) & (offsets < 1)
    colours = np.array([(110, 0, 60), (130, 250, 0), (110, 0, 60), (90, 0, 235)])
    image[is_covered] = colours[(offsets[is_covered] * 4).astype(int)]
    return image


def render_stars(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A navy sphere with white stars approaches, and fades out."""
    image, radius = before if progress < 0.55 else after.copy(), 420 * progress**1.3
    cv2.circle(image, CENTRE, round(radius), (95, 25, 10), -1)
    for angle in np.arange(8) * np.pi / 4 + 2 * progress:
        centre = np.add(CENTRE, 0.45 * radius * np.array([np.cos(angle), np.sin(angle)]))
        size = round(radius / 4) + 1
        cv2.drawMarker(image, centre.astype(int).tolist(), (250,) * 3, cv2.MARKER_STAR, size, 3)
    opacity = min(3.3 * (1 - progress), 1)
    return cv2.addWeighted(image, opacity, after, 1 - opacity, 0)


def render_flare(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """An amber light crosses the image, and overexposes it."""
    distances = np.abs(np.arange(WIDTH) / WIDTH - (2 * progress - 0.5))[:, None]
    light = np.sin(np.pi * progress) * np.exp(-((distances / 0.6) ** 2)) * (90, 230, 330)
    return ((before if progress < 0.5 else after) + light).clip(0, 255).astype(np.uint8)


def render_push(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A black panel with a yellow border pushes the image out, and is pushed out."""
    panel = cv2.rectangle(
        np.full_like(before, 18), (8, 8), (WIDTH - 8, HEIGHT - 8), (0, 225, 250), 9
    )
    cv2.putText(panel, "REPLAY", (45, 108), cv2.FONT_HERSHEY_DUPLEX, 2, (0, 225, 250), 4)
    offset = round(2 * progress * WIDTH)
    return np.hstack([before, panel, after])[:, offset : offset + WIDTH].copy()


def render_crest(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A shield, a third higher than the image, turns over a cut."""
    image, scale = before if progress < 0.5 else after, 120 * np.sin(np.pi * progress)
    outline = np.array([(-1, -1), (1, -1), (1, 0.3), (0, 1), (-1, 0.3)]) * scale
    outline[:, 0] *= 0.3 + 0.7 * np.sin(np.pi * progress)
    for fraction, colour in ((1, (235, 235, 235)), (0.88, (40, 20, 150)), (0.4, (60, 190, 230))):
        cv2.fillPoly(image, [(outline * fraction + CENTRE).astype(np.int32)], colour)
    return image


def render_blinds(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Vertical silver-blue blinds close and open."""
    image, phases = before if progress < 0.5 else after, np.arange(WIDTH) % 40 / 40
    is_covered = phases < 1.3 * np.sin(np.pi * progress)
    image[:, is_covered] = (0.6 + 0.4 * phases[is_covered, None]) * (245, 215, 185)
    return image


def render_diamond(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Concentric diamonds in cyan, white and indigo expand, followed by the new shot."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    phases = 2 * progress - (np.abs(rows - CENTRE[1]) + np.abs(columns - CENTRE[0])) / 250
    colours = np.array([(235, 200, 0), (245, 245, 245), (130, 30, 50)], np.uint8)
    graphic = colours[(3 * phases).astype(int) % 3]
    return np.where(phases[..., None] < 0, before, np.where(phases[..., None] < 1, graphic, after))


def render_flag(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A rippling chequered flag crosses the image."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    offsets = columns / WIDTH - (1 - 2.1 * progress)
    ripple = np.sin(14 * offsets + 9 * progress)
    image = np.where((offsets < 0)[..., None], before, after)
    is_white = (offsets * 9 // 1 + (rows + 8 * ripple) // 36) % 2
    is_covered = (offsets >= 0) & (offsets < 1.1)
    image[is_covered] = ((25 + 200 * is_white) * (1 + 0.1 * ripple))[is_covered, None]
    return image


def render_clock(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """A crimson sector sweeps once around a gold hub."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] - np.array(CENTRE[::-1])[:, None, None]
    phases = (1.6 * progress - (np.arctan2(columns, rows) / np.pi + 1) / 2)[..., None]
    sector = ((1 - phases.clip(0, 0.6)) * (60, 20, 220)).astype(np.uint8)
    image = np.where(phases < 0, before, np.where(phases < 0.6, sector, after))
    return _draw_emblem(image, CENTRE, 40 * np.sin(np.pi * progress), (30, 190, 240))


def render_doors(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Two dark green doors with lime stripes close from the sides, and open."""
    image = before if progress < 0.5 else after
    depths = np.abs(np.arange(WIDTH) - CENTRE[0]) - CENTRE[0] * abs(2 * progress - 1) ** 1.5
    image[:, depths >= 0] = (45, 70, 5)
    image[:, (depths >= 0) & (depths % 50 < 10)] = (20, 240, 190)
    return image


def render_letters(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Blue letters with a white outline fly past the camera, over a cut."""
    image, scale = before if progress < 0.55 else after, 0.5 + 26 * progress**2
    for thickness, colour in ((5.5, (250, 250, 250)), (4, (220, 90, 0))):
        origin = round(CENTRE[0] - 19 * scale), round(CENTRE[1] + 10 * scale)
        font = cv2.FONT_HERSHEY_DUPLEX
        cv2.putText(image, "TV", origin, font, scale, colour, round(thickness * scale))
    opacity = min(5 * (1 - progress), 1)
    return cv2.addWeighted(image, opacity, after, 1 - opacity, 0)


def render_bubbles(before: np.ndarray, after: np.ndarray, progress: float) -> np.ndarray:
    """Pink and violet discs grow until they overlap, and shrink."""
    image, rng = before if progress < 0.5 else after, np.random.default_rng(1)
    for x, y, size, hue in rng.random((22, 4)):
        radius, colour = (
            round((35 + 35 * size) * np.sin(np.pi * progress)),
            (190, 60, 110 + 140 * hue),
        )
        cv2.circle(image, (round(x * WIDTH), round(y * HEIGHT)), radius, colour, -1)
    return image


Designs = dict[str, tuple[Wipe, float]]  # with the duration in seconds

TUNING_WIPES: Designs = {
    "logo": (render_disc, 0.8),
    "zoom": (render_zoom, 1.0),
    "banner": (render_banner, 0.7),
    "card": (render_card, 1.2),
    "slats": (render_slats, 0.6),
    "shutter": (render_shutter, 1.5),
    "steel": (render_steel, 0.9),
    "chevrons": (render_chevrons, 0.8),
    "ball": (render_ball, 1.0),
    "tiles": (render_tiles, 1.1),
    "badge": (render_badge, 1.2),
    "burst": (render_burst, 0.7),
    "ribbons": (render_ribbons, 0.9),
    "stars": (render_stars, 1.1),
    "flare": (render_flare, 0.8),
    "push": (render_push, 0.7),
    "crest": (render_crest, 1.0),
    "blinds": (render_blinds, 1.2),
}
HELD_OUT_WIPES: Designs = {  # no model or threshold may be fitted to these
    "diamond": (render_diamond, 0.8),
    "flag": (render_flag, 1.0),
    "clock": (render_clock, 0.9),
    "doors": (render_doors, 1.1),
    "letters": (render_letters, 1.0),
    "bubbles": (render_bubbles, 0.7),
}
WIPES = TUNING_WIPES | HELD_OUT_WIPES
