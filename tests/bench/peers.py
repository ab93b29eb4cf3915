"""`make bench-peers`: one workload against Weft, Cassandra's three kinds of index, and PostgreSQL."""

import argparse
import collections
import statistics
from pathlib import Path

from chart import ratio_chart
from contenders import BY_KEY, BY_ONE, BY_TWO, COVERING, INSERT, RELOADING, UPDATE, WEFT, contenders

# Reads do not depend on syncing, so they are measured once. With an fsync for each write, the peers
# are the one that writes fastest and the yardstick.
LINES = {"periodic": {BY_ONE, BY_TWO, BY_KEY, UPDATE}, "always": {UPDATE}}
SYNCED_CONTENDERS = {"Weft", "SAI", "PostgreSQL"}

# Sync, line, Weft's contender, the peers of which the fastest counts, and the ratio that Weft aims at.
TARGETS = [
    ("always", INSERT, WEFT, ["SAI"], 3),
    ("always", UPDATE, WEFT, ["SAI"], 4),
    ("periodic", INSERT, WEFT, ["SAI"], 2.5),
    ("periodic", UPDATE, WEFT, ["SAI"], 4),
    ("periodic", UPDATE, COVERING, ["view"], 3),
    ("periodic", BY_ONE, COVERING, ["view"], 4),
    ("periodic", BY_ONE, WEFT, ["view"], 3),
    ("periodic", BY_TWO, WEFT, ["SAI"], 30),
    ("periodic", BY_KEY, WEFT, ["SAI", "SAI on both", "legacy index", "view"], 2),
]


def run(sync, options, results):
    with contenders(sync) as everyone:
        chosen = [each for each in everyone if sync == "periodic" or each.name in SYNCED_CONTENDERS]
        chosen = [each for each in chosen if not options.only or each.name in options.only]
        for each in chosen:
            if each.name not in (WEFT, COVERING, "PostgreSQL"):
                each.turn(options.rows // 4, 1, LINES[sync])  # Warms the JVM.
        for number in range(options.turns):
            for each in chosen:
                print(f"sync: {sync}, turn {number + 1}: {each.name}", flush=True)
                for line, figures in each.turn(options.rows, options.seconds, LINES[sync]).items():
                    results[sync, line][each.name].append(figures)


def median(runs, figure="rate"):
    return statistics.median(each[figure] for each in runs)


def show_figures(results):
    print(f"\n{'':<52}{'a second':>10}{'spread':>8}{'p99 ms':>9}{'Weft is':>9}")
    for (sync, line), by_name in results.items():
        for name, runs in by_name.items():
            rates = [each["rate"] for each in runs]
            spread = (max(rates) - min(rates)) / median(runs)
            ratio = f"{median(by_name['Weft']) / median(runs):>8.1f}x" if name != "Weft" else ""
            label = f"{line}, {sync}" if name == "Weft" else ""
            print(f"{label:<36}{name:<16}{median(runs):>10,.0f}{spread:>8.0%}", end="")
            print(f"{median(runs, 'p99_ms'):>9.1f}{ratio}")


def ratios(results):
    """For each target: a label, the ratio reached and aimed at, and whether the p99 was lower."""
    for sync, line, own, peers, target in TARGETS:
        by_name = results.get((sync, line), {})
        present = [name for name in peers if name in by_name]
        if present and own in by_name:
            best = max(present, key=lambda name: median(by_name[name]))
            weft, peer = by_name[own], by_name[best]
            label = f"{line}, {sync}" if line in (INSERT, UPDATE) else line
            label += ", covering" if own == COVERING else ""
            against = "Cassandra" if line == BY_KEY else best
            quicker = median(weft, "p99_ms") < median(peer, "p99_ms")
            yield f"{label}, against {against}", median(weft) / median(peer), target, quicker


def show_targets(results):
    print()
    for label, ratio, target, quicker in ratios(results):
        verdict = "met" if ratio >= target else "MISSED"
        print(f"{label:<50}{ratio:>6.1f}x of {target}x: {verdict}; p99 {'lower' if quicker else 'HIGHER'}")
    for sync in LINES:
        if (sync, RELOADING) in results:
            share = median(results[sync, RELOADING]["Weft"]) / median(results[sync, UPDATE]["Weft"])
            label, verdict = f"a reload every 100 ms, {sync}", "met" if share >= 0.9 else "MISSED"
            print(f"{label:<50}{share:>7.0%} of 90%: {verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--seconds", type=int, default=3, help="of each timed run")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--sync", nargs="+", choices=LINES, default=LINES)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="contenders, Weft among them")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()

    results = collections.defaultdict(lambda: collections.defaultdict(list))
    for sync in options.sync:
        run(sync, options, results)
    show_figures(results)
    show_targets(results)
    if options.chart:
        options.chart.write_text(ratio_chart([each[:3] for each in ratios(results)]))


if __name__ == "__main__":
    main()
