"""Draws view.svg from `oacp ui` as it runs in tmux, in the working folder. `make picture` runs this inside the demo."""

import re
import subprocess
import tempfile
import time
from html import escape
from pathlib import Path

COLUMNS, ROWS, WIDTH, HEIGHT, MARGIN = 100, 18, 8.4, 17, 12
PAPER, INK = "#1d2026", "#d5d9e0"
COLOURS = [PAPER, "#ef7b84", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", INK, "#8a919e"]


def screen():
    with tempfile.TemporaryDirectory() as folder:
        tmux = lambda *words: subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words], encoding="utf-8")
        tmux("new-session", "-d", f"-x{COLUMNS}", f"-y{ROWS}", "env -u NO_COLOR oacp ui")
        try:
            for _ in range(100):
                if "quit" in (shown := tmux("capture-pane", "-peN")):
                    return shown
                time.sleep(0.1)
            raise SystemExit("the view did not start")
        finally:
            tmux("kill-server")


def shapes(shown):
    """Each word and each line of a box has its own place, so that the font's widths do not matter."""
    colour, is_bold, is_reversed = INK, False, False
    for row, line in enumerate(shown.splitlines()):
        column, y = 0, MARGIN + row * HEIGHT
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b ]+| +)", line):
            for code in re.findall(r"38;5;\d+|\d+", codes):
                if code == "0":
                    colour, is_bold, is_reversed = INK, False, False
                is_bold, is_reversed = is_bold or code == "1", is_reversed or code == "7"
                if code.startswith("38;") or 30 <= int(code) <= 39:
                    index = int(code[5:]) if ";" in code else int(code) - 30
                    colour = COLOURS[index] if index < len(COLOURS) else INK
            for part in re.findall(r"─+|[│┌┐└┘]|[^─│┌┐└┘]+", text):
                x, width = round(MARGIN + column * WIDTH, 1), round(len(part) * WIDTH, 1)
                column += len(part)
                if is_reversed:
                    yield f'<rect x="{x}" y="{y}" width="{width + 0.5}" height="{HEIGHT}" fill="{colour}"/>'
                if part[0] in "─│┌┐└┘":
                    arms = {"─": "lr", "│": "ud", "┌": "rd", "┐": "ld", "└": "ru", "┘": "lu"}[part[0]]
                    ends = {"l": f"h{-width / 2}", "r": f"h{width / 2}", "u": f"v{-HEIGHT / 2}", "d": f"v{HEIGHT / 2}"}
                    path = "".join(f"M{x + width / 2:.1f} {y + HEIGHT / 2}{ends[arm]}" for arm in arms)
                    yield f'<path d="{path}" stroke="{COLOURS[8]}"/>'
                elif part.strip():
                    style = f'fill="{PAPER if is_reversed else colour}"' + ' font-weight="bold"' * is_bold
                    yield f'<text x="{x}" y="{y + 13}" textLength="{width}" {style}>{escape(part)}</text>'


size = f'width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" height="{ROWS * HEIGHT + 2 * MARGIN}"'
Path(__file__).with_name("view.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">\n'
    f'<rect {size} rx="6" fill="{PAPER}"/>\n{"".join(shapes(screen()))}\n</svg>\n',
    encoding="utf-8",
)
