"""A bar chart of ratios, as SVG."""

import math
from html import escape

LEFT, WIDTH, ROW, TOP = 310, 400, 28, 40


def ratio_chart(bars):
    """Each bar is a label, a ratio and its target. The scale is logarithmic."""
    top = max(max(ratio, target) for _, ratio, target in bars) * 1.5

    def x(ratio):
        return round(LEFT + WIDTH * math.log(ratio) / math.log(top))

    def text(at, y, words, anchor="start"):
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    height = TOP + ROW * len(bars) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 20}" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, "Weft's rate over Cassandra's, on a logarithmic scale. A black mark is the target."),
    ]
    for row, (label, ratio, target) in enumerate(bars):
        y, (start, end) = TOP + ROW * row, sorted((x(1), x(ratio)))
        colour = "#4c8f6b" if ratio >= target else "#d08a3c"
        parts += [
            text(LEFT - 8, y + 15, label, "end"),
            f'<rect x="{start}" y="{y}" width="{end - start}" height="20" fill="{colour}"/>',
            f'<rect x="{x(target) - 1}" y="{y - 2}" width="2" height="24"/>',
            text(max(end, x(target)) + 6, y + 15, f"{ratio:.1f}×"),
        ]
    return "\n".join([*parts, "</svg>\n"])
