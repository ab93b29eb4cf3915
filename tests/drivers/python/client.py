"""The Python driver's part in test_drivers.py. Usage: client.py PORT STATEMENT..."""

import logging
import os
import sys

from cassandra.cluster import Cluster, NoHostAvailable
from cassandra.cqlengine import columns, connection, management
from cassandra.cqlengine.models import Model
from cassandra.cqlengine.query import BatchQuery, LWTException
from cassandra.cqlengine.usertype import UserType
from cassandra.query import BatchStatement
from harness import wait_until


class Place(UserType):
    street = columns.Text()
    zip = columns.Integer()


class Person(Model):
    __keyspace__ = "app"
    __options__ = {"gc_grace_seconds": 3600}  # noqa: RUF012 (the mapper's own convention)
    round = columns.Integer(partition_key=True)
    n = columns.Integer(primary_key=True, clustering_order="DESC")
    email = columns.Text(index=True)
    scores = columns.Map(columns.Text, columns.Integer)
    home = columns.UserDefinedType(Place)


def use_statements(session, insert, select, number):
    rows = [(number, n, f"né {n}", {"a", "b"}, ("Elm", n)) for n in range(25)]
    session.execute(insert, rows[0])
    batch = BatchStatement()
    batch.add_all([insert] * 24, rows[1:])
    session.execute(batch)
    found = session.execute(select, [number])
    assert len(found.current_rows) == 10
    assert [(*row[:3], set(row.tags), (row.place.street, row.place.zip)) for row in found] == rows


def use_mapper(number):
    management.sync_table(Person)
    with BatchQuery() as batch:
        for n in range(5):
            Person.batch(batch).create(round=number, n=n, email=f"{number}.{n}", home=Place(zip=n))
    Person.objects(round=number, n=3).update(scores__update={"chess": 7})
    Person.get(round=number, n=0).delete()
    assert [person.n for person in Person.objects(round=number).fetch_size(2)] == [4, 3, 2, 1]
    found = Person.get(email=f"{number}.3")
    assert (found.scores, found.home.zip) == ({"chess": 7}, 3)
    try:
        Person.if_not_exists().create(round=number, n=1)
    except LWTException:
        return
    raise AssertionError("IF NOT EXISTS wrote over a row")


def answers(session):
    """A pool only learns that its connection has closed when it is used."""
    try:
        return session.execute("SELECT key FROM system.local").one()
    except NoHostAvailable:
        return False


def main(port, *statements):
    logging.basicConfig(stream=sys.stdout, level=logging.WARNING, format="%(levelname)s %(name)s %(message)s")
    os.environ["CQLENG_ALLOW_SCHEMA_MANAGEMENT"] = "1"
    with Cluster(port=int(port)) as cluster:
        session = cluster.connect()
        for statement in statements:
            assert session.execute(statement).response_future.is_schema_agreed
        insert = session.prepare(
            "INSERT INTO app.events (round, n, note, tags, place) VALUES (?, ?, ?, ?, ?)"
        )
        select = session.prepare("SELECT round, n, note, tags, place FROM app.events WHERE round = ?")
        select.fetch_size = 10
        mapper = cluster.connect()
        connection.register_connection("app", session=mapper, default=True)

        use_statements(session, insert, select, 1)
        use_mapper(1)
        print("waiting", flush=True)
        sys.stdin.readline()
        wait_until(lambda: answers(session) and answers(mapper))
        print("reconnected", flush=True)
        use_statements(session, insert, select, 2)
        use_mapper(2)


if __name__ == "__main__":
    main(*sys.argv[1:])
