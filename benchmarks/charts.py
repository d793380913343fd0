"""The manual's charts: bars for medians, and whiskers for ranges."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
from figures import Figure, digits

OURS, PEER, CEILING = "#0969da", "#8c959f", "#d8dee4"
# Text stays text, and the same figures give the same bytes.
STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "headrace", "font.size": 9, "axes.titlesize": 9}


@dataclass(frozen=True)
class Chart:
    """A panel for each table that matches, with a bar for each name that matches one of the three patterns."""

    suite: str
    tables: str
    ours: str
    peers: str = "$^"
    ceilings: str = "$^"

    def colour(self, figure: Figure) -> str | None:
        kinds = ((self.ours, OURS), (self.peers, PEER), (self.ceilings, CEILING))
        return next((colour for names, colour in kinds if re.fullmatch(names, figure.name)), None)


CHARTS = {
    "held-up": Chart("checkpoints", "Training held up", "save_async[^:]*", "DCP[^:]*", "one .* copy"),
    "saves": Chart(
        "checkpoints", "To and from", "headrace (1|2|10) (save|load)", "(safetensors|DCP) .*", ".* alone|the link"
    ),
    "finetune": Chart("finetune", ".*, all", "headrace", ".*"),
    "kernels": Chart("kernels", "In the memory", "(?!ceiling).*", ceilings=".*"),
    "hash": Chart("hash", "The Xet hash", "cpu|cuda:0", "hf-xet"),
    "tree": Chart("tree", "First save|Restore|Store", "Headrace", ".*"),
    "files": Chart("files", "Cached file to|The device to", ".*_async", "fread.*", ".* alone.*"),
    "messages": Chart("messages", "From one rank", "send_async.*", "staged.*", "MPI between.*"),
    "flow": Chart("flow", ".*, 4 times", "planned", "victream|fifo|cuBLASXt.*", "its .* alone"),
    "host-heap": Chart("host-heap", "8-byte (put|get)$|fetch-add|1 MiB put", "Headrace", "Open MPI"),
    "device-heap": Chart("device-heap", ".*, (8 B|1.00 MiB)", "put, device to device", "staged.*", "bare.*, device.*"),
    "halos": Chart("halos", ".* about 100 us", "shmem", "staged|overlapped", "kernel"),
}


def draw(chart: Chart, result: dict[str, Any], path: Path) -> None:
    panels: dict[str, list[Figure]] = {}
    for figure in (Figure(**each) for each in result["figures"]):
        if re.match(chart.tables, figure.table) and chart.colour(figure):
            panels.setdefault(figure.table, []).append(figure)
    if not panels:
        raise SystemExit(f"The suite {chart.suite} has none of the figures for {path.name}")
    rows = [len(figures) for figures in panels.values()]
    page = matplotlib.figure.Figure((7, 0.3 + 0.22 * sum(rows) + 0.35 * len(rows)), layout="constrained")
    columns = page.subplots(len(rows), squeeze=False, height_ratios=rows)
    for (axes,), (table, figures) in zip(columns, panels.items(), strict=True):
        ranges = [[each.median - each.least for each in figures], [each.most - each.median for each in figures]]
        bars = axes.barh(
            [each.name for each in figures],
            [each.median for each in figures],
            xerr=ranges,
            color=[chart.colour(each) for each in figures],
            error_kw={"linewidth": 0.8},
        )
        axes.bar_label(bars, [f"{digits(each.median, 3)} {each.unit}" for each in figures], padding=4)
        axes.set_title(table, loc="left", fontweight="bold")
        axes.set(xlim=(0, 1.2 * max(each.most for each in figures)), ylim=(len(figures) - 0.5, -0.5), xticks=[])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    machine = ", ".join(result["devices"].values())
    page.supxlabel(f"{machine}; {result['date']}", x=0.99, ha="right", fontsize=7, color=PEER)
    page.savefig(path, metadata={"Date": None, "Creator": None})


def draw_all(results: dict[str, Any], beside: Path) -> None:
    with matplotlib.rc_context(STYLE):
        for name, chart in CHARTS.items():
            if chart.suite in results:
                draw(chart, results[chart.suite], path := beside.with_name(f"{beside.stem}-{name}.svg"))
                print(f"Drew {path}")
