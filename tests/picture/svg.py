"""A terminal's screen, as `tmux capture-pane -e` prints it, as a picture.

Blocks and rules are drawn as shapes, and each word is set in its own place, so that the picture
does not depend on the viewer's font.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape

WIDTH, HEIGHT, MARGIN, TITLE_BAR = 8, 18, 14, 32
PAPER, INK, FAINT, RULE = "#12161d", "#d5dbe5", "#7c8798", "#39424f"
COLOURS = {31: "#ff7b72", 32: "#56d364", 33: "#e3b341", 34: "#58a6ff", 36: "#56d4dd"}
BLOCKS = "▁▂▃▄▅▆▇█"
FONT = "ui-monospace,'DejaVu Sans Mono',Menlo,Consolas,monospace"


@dataclass(frozen=True)
class Style:
    colour: str = INK
    bold: bool = False
    dim: bool = False
    reverse: bool = False

    def after(self, code: int) -> "Style":
        changes = {
            0: Style(),
            1: replace(self, bold=True),
            2: replace(self, dim=True),
            7: replace(self, reverse=True),
            49: self,
        }
        return changes.get(code, replace(self, colour=COLOURS.get(code, INK)))


def read_cells(screen: str) -> Iterator[list[tuple[str, Style]]]:
    style = Style()
    for line in screen.splitlines():
        cells = []
        for codes, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if character:
                cells.append((character, style))
            for code in [] if character else codes.split(";"):
                style = style.after(int(code or 0))
        yield cells


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<path d="M{x:g} {y:g}h{width:g}v{height:g}h-{width:g}z" fill="{colour}"/>'


def draw_run(x: int, y: int, text: str, style: Style) -> Iterator[str]:
    colour = FAINT if style.dim else style.colour
    width = len(text) * WIDTH
    if style.reverse:
        yield box(x, y, width, HEIGHT, colour)
        colour = PAPER
    if text[0] in BLOCKS:
        height = (BLOCKS.index(text[0]) + 1) * HEIGHT / len(BLOCKS)
        yield box(x, y + HEIGHT - height, width, height, RULE if style.dim else colour)
    elif text[0] == "─":
        yield box(x, y + HEIGHT // 2, width, 1, RULE)
    elif text[0] == "▌":
        yield box(x, y, WIDTH // 2, HEIGHT, colour)
    elif text[0] == "■":
        yield f'<path d="M{x} {y + 9}h{width}" stroke="{colour}" class="bar"/>'
    elif text[0] != " ":
        places = " ".join(str(x + i * WIDTH) for i in range(len(text)))
        weight = ' font-weight="bold"' if style.bold else ""
        yield f'<text x="{places}" y="{y + 13}" fill="{colour}"{weight}>{escape(text)}</text>'


def kind(cell: tuple[str, Style]) -> tuple[str, Style]:
    return cell[0] if cell[0] in BLOCKS + "─▌■ " else "word", cell[1]


def render(screen: str, columns: int, title: str) -> str:
    lines = list(read_cells(screen))
    width, height = columns * WIDTH + 2 * MARGIN, len(lines) * HEIGHT + 2 * MARGIN + TITLE_BAR
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="{FONT}" font-size="13.3">',
        f"<title>{escape(title)}</title>",
        "<style>.bar{stroke-width:8;stroke-dasharray:7 1}path{shape-rendering:crispEdges}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
        box(0, TITLE_BAR, width, 1, RULE),
        f'<text x="{width // 2}" y="21" fill="{INK}" text-anchor="middle">{escape(title)}</text>',
    ]
    for number, cells in enumerate(lines):
        x, y = MARGIN, TITLE_BAR + MARGIN + number * HEIGHT
        shapes: list[str] = []
        for (_, style), run in itertools.groupby(cells, kind):
            text = "".join(character for character, _ in run)
            shapes += draw_run(x, y, text, style)
            x += len(text) * WIDTH
        parts.append("".join(shapes))
    return "\n".join([*parts, "</svg>"])
