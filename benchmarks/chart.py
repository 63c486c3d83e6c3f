"""The rows that have peers, as an SVG of bars."""

from html import escape

from benchmarks.report import OURS, Report, number

_LABELS, _BARS, _LINE = 330, 330, 22


def chart(report: Report) -> str:
    shapes, y = [], 8
    for row in report.samples:
        medians = report.medians(row)
        if len(medians) < 2:
            continue
        y += _LINE
        better = "more" if row.is_rate else "less"
        shapes.append(
            f'<text x="16" y="{y}" font-weight="600">{escape(row.name)} ({row.unit}, {better} is better)</text>'
        )
        for system, value in medians.items():
            y += _LINE
            width = max(1.0, _BARS * value / max(medians.values()))
            colour = "#2f6fde" if system.startswith(OURS) else "#aab2bf"
            shapes += [
                f'<text x="{_LABELS - 10}" y="{y}" text-anchor="end">{escape(system)}</text>',
                f'<rect x="{_LABELS}" y="{y - 12}" width="{width:.0f}" height="15" rx="2" fill="{colour}"/>',
                f'<text x="{_LABELS + width + 6:.0f}" y="{y}">{number(value)}</text>',
            ]
        y += _LINE // 2
    size = f'width="{_LABELS + _BARS + 70}" height="{y + 12}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1c2330">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
