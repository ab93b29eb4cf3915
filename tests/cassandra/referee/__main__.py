"""The referee: sends seeded random schemas and statements, valid and not, to Weft and to Apache
Cassandra, and compares rows as bytes, their order, column names and types, and error classes.

With no addresses it starts both servers itself, once for each partitioner. Run it through
`make test-cassandra REFEREE='OPTIONS'`."""

import argparse
import collections
import contextlib
import itertools
import sys
import tempfile
from pathlib import Path

from harness import Host
from judge import Pair, difference, shorten
from nodes import Nodes
from rounds import FEATURES, statements

PARTITIONERS = {
    "murmur3": "Murmur3Partitioner",
    "random": "RandomPartitioner",
    "byte_ordered": "ByteOrderedPartitioner",
}


class Referee:
    def __init__(self, options):
        self.options = options
        self.rounds = itertools.count(options.round)
        self.outcomes, self.features = collections.Counter(), collections.Counter()

    def report(self, addresses, where, history, statement, found):
        self.outcomes["differed"] += 1
        history, shorter = shorten(addresses, history, statement, found[0], self.options.tries)
        aspect, ours, theirs = shorter or found
        print(f"\nDifferent {aspect} in {where}:")
        for each in [*history, statement] if self.options.tries else [*history[:1], statement]:
            print(f"    {each}")
        print(f"  Weft:      {ours}\n  Cassandra: {theirs}", flush=True)

    def play(self, addresses, partitioner, number):
        where = f"--seed {self.options.seed} --partitioner {partitioner} --round {number}"
        compress, history = number % 3 == 1, []
        with contextlib.closing(Pair(addresses, compress)) as pair:
            for statement in statements(self.options.seed, number):
                weft, cassandra = pair.ask(statement)
                found = difference(statement, weft, cassandra)
                if cassandra.kind == "ServerError" and weft.kind != "ServerError":
                    self.outcomes["not judged"] += 1  # Cassandra threw an exception, so it has no ruling.
                elif found:
                    self.report(addresses, where, history, statement, found)
                else:
                    self.outcomes["succeeded" if weft.ok else "refused"] += 1
                    self.features.update([*statement.features, *["LZ4"] * compress] if weft.ok else ())
                if statement.changes and weft.ok or statement.patient:
                    history.append(statement)
                parted = weft.ok != cassandra.ok or (found and found[0] == "rows")
                if parted and (statement.changes or statement.text == "SELECT * FROM t"):
                    return  # The servers no longer hold the same data.

    def judged(self):
        return self.outcomes.total() - self.outcomes["not judged"]

    def run(self, partitioner, count):
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-referee-")))
            weft, cassandra = self.options.weft, self.options.cassandra
            if not cassandra:
                settings = [f"partitioner: org.apache.cassandra.dht.{PARTITIONERS[partitioner]}"]
                cassandra = stack.enter_context(Nodes(folder, settings=settings, heap="1G")).addresses[0]
            if not weft:
                host = Host(folder / "weft", {"path": "data", "sync": "periodic", "partitioner": partitioner})
                stack.callback(host.stop)
                weft = host.configure(plugins=[{"name": "index"}]).start().address
            goal = self.judged() + count
            while self.judged() < goal and self.outcomes["differed"] < self.options.differences:
                self.play((weft, cassandra), partitioner, next(self.rounds))
        print(
            f"{partitioner}: {self.judged()} statements so far, {self.outcomes['differed']} differences",
            flush=True,
        )

    def verdict(self):
        print("\nStatements that succeeded on both, by feature:")
        cells = [f"{feature:>22} {self.features[feature]:<6}" for feature in dict.fromkeys(FEATURES)]
        for start in range(0, len(cells), 4):
            print("".join(cells[start : start + 4]).rstrip())
        outcomes = self.outcomes
        print(
            f"\n{self.judged()} statements: {outcomes['succeeded']} succeeded alike, "
            f"{outcomes['refused']} were refused alike, {outcomes['differed']} differed. "
            f"{outcomes['not judged']} more made Cassandra throw an exception of its own."
        )
        unused = [feature for feature in FEATURES if not self.features[feature]]
        if unused:
            print(f"No statement succeeded with: {', '.join(unused)}")
        return 1 if unused or outcomes["differed"] else 0


def main():
    parser = argparse.ArgumentParser(prog="tests/cassandra/referee", description=__doc__)
    parser.add_argument(
        "--statements", type=int, default=20000, help="in all; rounds are played to their end"
    )
    parser.add_argument("--seed", default="1")
    parser.add_argument(
        "--round", type=int, default=0, help="the first round; with --statements 1, the only one"
    )
    parser.add_argument("--partitioner", choices=PARTITIONERS, help="only this one")
    parser.add_argument("--cassandra", metavar="ADDRESS:PORT", help="a running node, in place of a new one")
    parser.add_argument("--weft", metavar="ADDRESS:PORT", help="a running host with the index plugin")
    parser.add_argument(
        "--differences", type=int, default=10, help="stop after the round that reaches this many"
    )
    parser.add_argument(
        "--tries", type=int, default=30, help="replays to spend on shortening each difference"
    )
    options = parser.parse_args()

    attached = options.cassandra or options.weft
    partitioners = [options.partitioner or "murmur3"] if options.partitioner or attached else PARTITIONERS
    referee = Referee(options)
    for partitioner in partitioners:
        referee.run(partitioner, -(-options.statements // len(partitioners)))
    return referee.verdict()


sys.exit(main())
