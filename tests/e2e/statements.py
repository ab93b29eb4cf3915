"""A keyspace of its own for a test of CQL statements."""

import pytest
from cassandra import InvalidRequest
from cassandra.query import SimpleStatement


class Keyspace:
    """Calling it runs a statement, prepared if it has values, and returns its rows as tuples."""

    def __init__(self, host):
        self.host, self.session = host, host.session
        self.name = host.new_keyspace()
        self.session.set_keyspace(self.name)

    def execute(self, text, *values, page=5000, **options):
        statement = self.session.prepare(text).bind(values) if values else SimpleStatement(text)
        statement.fetch_size = page
        return self.session.execute(statement, **options)

    def __call__(self, text, *values, **options):
        return [tuple(row) for row in self.execute(text, *values, **options)]

    def column(self, text, *values, **options):
        return [row[0] for row in self(text, *values, **options)]

    def fill(self, text, rows):
        insert = self.session.prepare(text)
        for waiting in [self.session.execute_async(insert, row) for row in rows]:
            waiting.result()

    def refuses(self, text, *values, saying, error=InvalidRequest, **options):
        with pytest.raises(error, match=saying):
            self(text, *values, **options)
