"""The referee: sends seeded random schemas and statements, valid and not, to Weft and to Apache
Cassandra, and compares rows as bytes, their order, column names and types, and error classes.

With no addresses it starts both servers itself, once for each partitioner. Run it through
`make test-cassandra REFEREE='OPTIONS'`."""

import argparse
import collections
import contextlib
import functools
import itertools
import math
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rounds
from harness import Host
from judge import CRASHES, Pair, difference, is_setup, shorten
from nodes import Nodes
from rounds import FEATURES

PARTITIONERS = {
    "murmur3": "Murmur3Partitioner",
    "random": "RandomPartitioner",
    "byte_ordered": "ByteOrderedPartitioner",
}
AT_ONCE = 4  # Rounds. Each mostly waits for an answer.


class Tally:
    def __init__(self):
        self.succeeded = self.refused = self.differed = 0
        self.features, self.exceptions = collections.Counter(), collections.Counter()

    def add(self, other):
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)

    @property
    def judged(self):
        return self.succeeded + self.refused + self.differed

    def verdict(self):
        print("\nStatements that succeeded on both, by feature:")
        cells = [f"{feature:>22} {self.features[feature]:<6}" for feature in dict.fromkeys(FEATURES)]
        for start in range(0, len(cells), 4):
            print("".join(cells[start : start + 4]).rstrip())
        print(
            f"\n{self.judged} statements: {self.succeeded} succeeded alike, "
            f"{self.refused} were refused alike, "
            f"{self.differed} differed. {self.exceptions.total()} more made Cassandra throw an exception:"
        )
        for message, count in self.exceptions.most_common():
            print(f"{count:>8} {message}")
        faults = [f"No statement succeeded with {each}." for each in FEATURES if not self.features[each]]
        faults += ["That is more than one in a hundred."] * (self.exceptions.total() * 100 > self.judged)
        print(*faults, sep="\n")
        return not faults and not self.differed


def report(options, addresses, where, history, statement, found):
    history, shorter = shorten(addresses, history, statement, found[0], options.tries)
    aspect, ours, theirs = shorter or found
    replay = [*(history if options.tries else filter(is_setup, history)), statement]
    lines = [f"\nDifferent {aspect} in {where}:", *(f"    {each}" for each in replay)]
    print("\n".join([*lines, f"  Weft:      {ours}", f"  Cassandra: {theirs}\n"]), end="", flush=True)


def play(options, addresses, partitioner, name):
    where = f"--seed {options.seed} --partitioner {partitioner} --round {name}"
    tally, compress, history = Tally(), name.endswith(("1", "4", "7")), []
    with contextlib.closing(Pair(addresses, compress)) as pair:
        for statement in rounds.statements(options.seed, name):
            weft, cassandra = pair.ask(statement)
            found = difference(statement, weft, cassandra)
            if cassandra.kind in CRASHES and weft.kind not in CRASHES:  # There is no ruling.
                tally.exceptions[re.sub("[0-9]+", "N", cassandra.message)[:100]] += 1
            elif found:
                tally.differed += 1
                report(options, addresses, where, history, statement, found)
            elif weft.ok:
                tally.succeeded += 1
                tally.features.update([*statement.features, *["LZ4"] * compress])
            else:
                tally.refused += 1
            if statement.changes and weft.ok or statement.patient:
                history.append(statement)
            parted = weft.ok != cassandra.ok or (found and found[0] == "rows")
            if parted and (statement.changes or statement.text == "SELECT * FROM t"):
                break  # The servers no longer hold the same data.
    return tally


@contextlib.contextmanager
def servers(options, partitioner):
    """Gives the addresses of Weft and of Cassandra."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-referee-")))
        weft, cassandra = options.weft, options.cassandra
        if not cassandra:
            settings = [f"partitioner: org.apache.cassandra.dht.{PARTITIONERS[partitioner]}"]
            cassandra = stack.enter_context(Nodes(folder, settings=settings, heap="1G")).addresses[0]
        if not weft:
            host = Host(folder / "weft", {"path": "data", "sync": "periodic", "partitioner": partitioner})
            stack.callback(host.stop)
            weft = host.configure(plugins=[{"name": "index"}]).start().address
        yield weft, cassandra


def referee(options, partitioners):
    total, names = Tally(), iter(options.round or rounds.names())
    for done, partitioner in enumerate(partitioners, 1):
        goal = math.ceil(options.statements * done / len(partitioners))
        suitable = filter(functools.partial(rounds.suits, partitioner), names)
        with servers(options, partitioner) as addresses, ThreadPoolExecutor(AT_ONCE) as pool:
            while total.differed < options.differences and total.judged < goal:
                count = min(4 * AT_ONCE, math.ceil((goal - total.judged) / rounds.LENGTH))
                if not (chosen := list(itertools.islice(suitable, count))):
                    break
                for tally in pool.map(functools.partial(play, options, addresses, partitioner), chosen):
                    total.add(tally)
        print(f"{partitioner}: {total.judged} statements so far, {total.differed} differences", flush=True)
    return total


def main():
    parser = argparse.ArgumentParser(prog="tests/cassandra/referee", description=__doc__)
    parser.add_argument(
        "--statements", type=int, default=20000, help="in all; rounds are played to their end"
    )
    parser.add_argument("--seed", default="1")
    parser.add_argument("--round", nargs="+", help="only these rounds, by name or number")
    parser.add_argument("--partitioner", choices=PARTITIONERS, help="only this one")
    parser.add_argument("--cassandra", metavar="ADDRESS:PORT", help="a running node, in place of a new one")
    parser.add_argument("--weft", metavar="ADDRESS:PORT", help="a running host with the index plugin")
    parser.add_argument("--differences", type=int, default=10, help="stop soon after this many")
    parser.add_argument(
        "--tries", type=int, default=30, help="replays to spend on shortening each difference"
    )
    options = parser.parse_args()

    attached = options.cassandra or options.weft or options.round
    partitioners = [options.partitioner or "murmur3"] if options.partitioner or attached else [*PARTITIONERS]
    total = referee(options, partitioners)
    passed = not total.differed if options.round else total.verdict()
    return 0 if passed else 1


sys.exit(main())
