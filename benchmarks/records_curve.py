"""Abt-Buy's F1 against labels bought and seconds trained, as one picture. It reuses the runs of `records`."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.harness import arguments, record
from benchmarks.records import JOBS, Job, measured

LINES = {
    "features, active learning": [Job("abt_buy", "features", most) for most in (100, 300, 600)],
    "features, random pairs": [Job("abt_buy", "features", most, "random") for most in (100, 600, 4572)],
    "auto, active learning": [JOBS["abt_buy-auto"]],
}
AXES = {
    "labels": ("Labels bought", [100, 300, 1000, 4572]),
    "training_seconds": ("Seconds trained", [0.1, 1, 10, 100, 600]),
}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("picture", type=Path)
    given = parser.parse_args()
    lines = {name: [measured(given.data, job) for job in jobs] for name, jobs in LINES.items()}
    record(JOBS["abt_buy-auto"].answered(given.data).workspace("records", fresh=False), lines, "curve")
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (key, (title, ticks)) in zip(panels, AXES.items(), strict=True):
        for name, points in lines.items():
            panel.plot([each[key] for each in points], [each["f1_test"] for each in points], "o-", label=name)
        panel.set(xscale="log", xlabel=title)
        panel.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("F1 on all 1,916 test pairs")
    panels[1].legend(loc="lower right")
    figure.savefig(given.picture, dpi=110)


if __name__ == "__main__":
    main()
