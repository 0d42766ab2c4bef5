"""What a comparison found, as Markdown tables and as a chart."""

import importlib
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

TITLES = {
    "tenon": "Tenon",
    "litert": "LiteRT",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}


@dataclass
class Row:
    """One model at one thread count. The dictionaries are keyed by runtime."""

    model: str
    threads: int
    ms: dict[str, float] = field(default_factory=dict)
    ceiling_ms: float = 0  # what the model's multiply-adds would take at the ceiling
    startup_ms: dict[str, float] = field(default_factory=dict)
    added_bytes: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Results:
    cpu: str
    versions: dict[str, str]
    ceilings: dict[str, float]  # GMAC/s on one core
    rows: list[Row] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(paths: list[Path]) -> "Results":
        """Joins saved runs. A later row replaces one for the same model and thread count."""
        runs = [json.loads(path.read_text()) for path in paths]
        rows = {(row["model"], row["threads"]): Row(**row) for run in runs for row in run["rows"]}
        versions = {name: version for run in runs for name, version in run["versions"].items()}
        return Results(runs[-1]["cpu"], versions, runs[-1]["ceilings"], list(rows.values()))

    def by_threads(self) -> dict[int, list[Row]]:
        counts = sorted({row.threads for row in self.rows})
        return {count: [row for row in self.rows if row.threads == count] for count in counts}

    def setting(self) -> str:
        versions = ", ".join(f"{TITLES[name]} {number}" for name, number in self.versions.items())
        return f"{self.cpu}; {versions}"


def ratio(figures: dict[str, float]) -> float | None:
    """The best peer's figure over Tenon's, so that more is better."""
    peers = [figure for name, figure in figures.items() if name != "tenon"]
    return min(peers) / figures["tenon"] if peers and figures.get("tenon") else None


def plural(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def print_markdown(lines: list[list[str]]) -> None:
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(4, *map(len, column)) for column in columns]
    lines = [list(line) for line in zip(*columns, strict=True)]
    lines.insert(1, ["-" * (width - 1) + (":" if i else "-") for i, width in enumerate(widths)])
    for name, *cells in lines:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        print("|", " | ".join([name.ljust(widths[0]), *padded]), "|")


def gain_from_threads(row: Row, results: Results) -> str:
    alone = [other for other in results.rows if (other.model, other.threads) == (row.model, 1)]
    if row.threads == 1 or not alone or "tenon" not in row.ms or "tenon" not in alone[0].ms:
        return ""
    return f"{alone[0].ms['tenon'] / row.ms['tenon']:.2f}"


def print_figures(
    results: Results, title: str, rows: list[Row], measure: str, unit: float = 1
) -> None:
    lines = [["Model", *TITLES.values(), "Ratio", "Share of ceiling", "Over one thread"]]
    ratios = {}
    for row in rows:
        figures: dict[str, float] = getattr(row, measure)
        cells = [
            f"{figures[name] / unit:#.4g}".rstrip(".") if name in figures else "" for name in TITLES
        ]
        if gain := ratio(figures):
            ratios[row.model] = gain
        has_share = measure == "ms" and row.ceiling_ms and "tenon" in figures
        share = f"{row.ceiling_ms / figures['tenon']:.0%}" if has_share else ""
        scaling = gain_from_threads(row, results) if measure == "ms" else ""
        lines.append([row.model, *cells, f"{gain:.2f}" if gain else "", share, scaling])
    if not any(getattr(row, measure) for row in rows):
        return
    print(f"\n{title}, {plural(rows[0].threads)}:\n")
    print_markdown(lines)
    if len(ratios) > 1:
        mean, worst = (
            statistics.geometric_mean(ratios.values()),
            min(ratios, key=ratios.__getitem__),
        )
        print(
            f"\nGeometric mean {mean:.2f} over {len(ratios)} models;",
            f"lowest {ratios[worst]:.2f} ({worst}).",
        )


def print_results(results: Results) -> None:
    print(results.setting() + ".")
    print("Each runtime is called from Python with its inputs in place, and only the run is timed.")
    print("A ratio is the best peer's figure over Tenon's.")
    if results.ceilings:
        rates = ", ".join(f"{rate:.0f} in {kind}" for kind, rate in results.ceilings.items())
        print(f"Ceiling of one core, GMAC/s: {rates}.")
    for rows in results.by_threads().values():
        print_figures(results, "Median ms per run", rows, "ms")
        print_figures(results, "Ms from opening the file to the first result", rows, "startup_ms")
        print_figures(results, "Peak MiB added by loading and running", rows, "added_bytes", 2**20)
    notes = dict.fromkeys(f"- {row.model}: {note}" for row in results.rows for note in row.notes)
    if notes:
        print("", *notes, sep="\n")


def draw_chart(results: Results, path: Path) -> None:
    """Bars that grow from 1, the fastest peer, to the right for a win and the left for a loss."""
    matplotlib = importlib.import_module("matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon", "font.size": 9})
    groups = results.by_threads()
    models = list(dict.fromkeys(row.model for row in results.rows if ratio(row.ms)))
    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(2 + 3.5 * len(groups), 1.4 + 0.25 * len(models)), layout="constrained"
    )
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (threads, rows) in zip(panels, groups.items(), strict=True):
        gains = {models.index(row.model): gain for row in rows if (gain := ratio(row.ms))}
        colours = ["#2a6fb0" if gain >= 1 else "#c8553d" for gain in gains.values()]
        bars = axes.barh(list(gains), [gain - 1 for gain in gains.values()], left=1, color=colours)
        axes.bar_label(bars, [f"{gain:.2f}" for gain in gains.values()], padding=3)
        axes.axvline(1, color="#333333", linewidth=0.8)
        mean = statistics.geometric_mean(gains.values() or [1])
        axes.set_title(f"{plural(threads)}: geometric mean {mean:.2f}")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("Fastest peer's time over Tenon's")
        axes.use_sticky_edges = False
        axes.margins(x=0.15, y=0.02)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    panels[0].set_yticks(range(len(models)), models, parse_math=False)
    panels[0].invert_yaxis()
    figure.supxlabel(results.setting(), fontsize=8, color="#555555")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
