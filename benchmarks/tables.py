"""Results as Markdown, ready for docs/performance.md."""


def print_table(rows):
    """A column that is empty in every row is left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [names, *([str(row[name] or "") for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *others in lines:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        print(f"| {first.ljust(widths[0])} | {' | '.join(cells)} |")
