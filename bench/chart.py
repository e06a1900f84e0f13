"""Draws `docs/speed.svg` from the tables of `docs/performance.md`."""

import re

from engines import ROOT
from run import ALL_SEVEN

PANELS = {"Rust beside Scala": "#c2571a", "Python beside PySpark": "#2a6fb0"}
PIXELS_PER_TIME = 5.5


def main() -> None:
    page, shapes = (ROOT / "docs/performance.md").read_text(), []
    for number, (title, colour) in enumerate(PANELS.items()):
        section, left = page.partition(f"## {title}")[2], 90 + 370 * number
        shapes.append(f'<text x="{left}" y="24" font-weight="bold">{title}: times as fast</text>')
        for place, workload in enumerate(ALL_SEVEN):
            ratio = re.findall(rf"\| {workload} \| \S+ \| \S+ \| (\S+)", section)[0]
            top, width = 38 + 24 * place, round(float(ratio) * PIXELS_PER_TIME)
            shapes += [
                f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{workload}</text>',
                f'<rect x="{left}" y="{top}" width="{width}" height="17" fill="{colour}"/>',
                f'<text x="{left + width + 6}" y="{top + 13}">{ratio}</text>',
            ]
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="740" height="216" '
    svg += 'font-family="sans-serif" font-size="13">\n<rect width="740" height="216" fill="white"/>'
    (ROOT / "docs/speed.svg").write_text("\n".join([svg, *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
