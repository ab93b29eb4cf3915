"""Usage: compare_coverage.py COBERTURA.xml... Fails if a report is low, or they disagree on the plugins."""

import sys
from xml.etree import ElementTree

LEAST_PERCENT, MOST_POINTS_APART = 85, 2


def percent_covered(report, prefix=""):
    files = [file for file in report.iter("class") if file.get("filename").startswith(prefix)]
    hits = [line.get("hits") != "0" for file in files for line in file.iterfind("lines/line")]
    return 100 * sum(hits) / len(hits)


def main(paths):
    reports = [ElementTree.parse(path) for path in paths]
    whole = [percent_covered(report) for report in reports]
    plugins = [percent_covered(report, "plugin/") for report in reports]
    for path, everything, part in zip(paths, whole, plugins, strict=True):
        print(f"{path}: {everything:.1f}% of all lines, {part:.1f}% of the plugins'")
    if min(whole) < LEAST_PERCENT:
        sys.exit(f"coverage is below {LEAST_PERCENT}%")
    if max(plugins) - min(plugins) > MOST_POINTS_APART:
        sys.exit(f"the modes are more than {MOST_POINTS_APART} points apart on the plugins")


if __name__ == "__main__":
    main(sys.argv[1:])
