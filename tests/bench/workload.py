"""The table and requests that `make bench` and `make bench-peers` share.

A row is about 130 bytes. Each value of `zip` has 20 rows, and each (`zip`, `state`) has 10.
"""

from loadgen import load

COLUMNS = "id bigint PRIMARY KEY, zip text, state text, name text"
ROWS_PER_ZIP = 20
BY_ZIP = {"columns": ["zip", "state"]}
COVERING_BY_ZIP = {**BY_ZIP, "include": "all"}


class Workload:
    """Requests to `table` on `port`. Queries by `zip` go to `by_zip`, which may be a view."""

    def __init__(self, port, table, rows, by_zip=None):
        self.port, self.table, self.rows, self.by_zip = port, table, rows, by_zip or table
        self.zips = rows // ROWS_PER_ZIP
        self.zip = f"n%{self.zips}:10"
        self.state = f"n/{self.zips}%2:2"

    def insert(self, **options):
        statement = f"INSERT INTO {self.table} (id, zip, state, name) VALUES (?, ?, ?, ?)"
        return load(
            self.port, statement, "n", self.zip, self.state, "n:110", **{"count": self.rows, **options}
        )

    def update_arguments(self):
        """Moves random rows to random values of `zip`, so run it after the queries."""
        return self.port, f"UPDATE {self.table} SET zip = ? WHERE id = ?", f"r%{self.zips}:10", "n"

    def update(self, **options):
        return load(*self.update_arguments(), random=self.rows, **options)

    def query(self, statement, *patterns, rows, **options):
        checks = {"rows": rows, "echo": len(patterns)}
        return load(self.port, statement, *patterns, random=self.rows, in_flight=32, **checks, **options)

    def by_one(self, **options):
        statement = f"SELECT zip, state, id, name FROM {self.by_zip} WHERE zip = ?"
        return self.query(statement, self.zip, rows=ROWS_PER_ZIP, **options)

    def by_two(self, suffix="", **options):
        statement = f"SELECT zip, state, id, name FROM {self.table} WHERE zip = ? AND state = ?{suffix}"
        return self.query(statement, self.zip, self.state, rows=ROWS_PER_ZIP // 2, **options)

    def by_key(self, **options):
        return self.query(
            f"SELECT id, zip, state, name FROM {self.table} WHERE id = ?", "n", rows=1, **options
        )
