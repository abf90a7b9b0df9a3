"""Speed-up of the GPU over one CPU thread, drawn from the CSV of `gpuenh bench`."""

from collections.abc import Callable
from pathlib import Path

Row = dict[str, str]
BASELINES = {"one_thread_seconds": "over one CPU thread", "serial_seconds": "over a serial loop"}
Curves = dict[str, list[tuple[float, float]]]


def speedups(
    rows: list[Row], place: Callable[[Row], int], baseline: str
) -> list[tuple[float, float]]:
    timed = (row for row in rows if row["gpu_seconds"] and row[baseline])
    return sorted((place(row), float(row[baseline]) / float(row["gpu_seconds"])) for row in timed)


def by_size(rows: list[Row]) -> Curves:
    rows = [row for row in rows if row["group"] in ("defaults", "sizes")]
    return {
        stage: speedups(
            [row for row in rows if row["stage"] == stage],
            lambda row: int(row["width"]),
            "one_thread_seconds",
        )
        for stage in dict.fromkeys(row["stage"] for row in rows)
    }


def by_setting(rows: list[Row], group: str) -> Curves:
    rows = [row for row in rows if row["group"] == group]
    return {
        label: speedups(rows, lambda row: int(row["settings"].split("=")[1]), baseline)
        for baseline, label in BASELINES.items()
    }


def draw(curves: Curves, title: str, axis: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        axes.loglog([x for x, _ in points], [y for _, y in points], "o-", label=label)
    ticks = sorted({x for points in curves.values() for x, _ in points})
    axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:,.0f}×")
    axes.set(title=title, xlabel=axis, ylabel="speed-up")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def draw_all(rows: list[Row], folder: Path) -> list[Path]:
    """Returns the files made. A plot needs GPU and CPU times for its rows."""
    card = rows[0]["gpu"] if rows else ""
    plots = [
        ("size", by_size(rows), f"{card} over one CPU thread", "side of the scene (px)"),
        ("grid", by_setting(rows, "grid"), f"Wallis on {card}", "grid (px)"),
        ("radius", by_setting(rows, "radius"), f"NLM on {card}", "search radius (px)"),
    ]
    made = []
    for name, curves, title, axis in plots:
        if any(curves.values()):
            made.append(folder / f"speedup-{name}.png")
            draw(
                {label: points for label, points in curves.items() if points}, title, axis, made[-1]
            )
    return made
