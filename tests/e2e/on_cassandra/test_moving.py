"""The manual's way to move data from one engine to the other."""

from harness import wait_until

COLUMNS = "v", "l", "m"


def piped(source, command, target, *arguments):
    done = source.command(*command)
    assert done.returncode == 0, done.stderr
    done = target.command(*arguments, input=done.stdout)
    assert done.returncode == 0, done.stderr


def move(source, target):
    piped(source, ["cql", "-e", "DESCRIBE KEYSPACE shop"], target, "cql")
    piped(source, ["cells", "shop.t"], target, "cells", "shop.t", "--load", "-")


def test_rows_keep_their_write_times_and_ttls_on_the_way_there_and_back(new_host):
    first, last = (new_host(name, storage={"path": "data"}).start() for name in ("first", "last"))
    middle = new_host("middle").start()
    first.new_keyspace("shop")
    for statement in [
        "CREATE TABLE shop.t (k int, c int, s int STATIC, v text, l list<int>, m map<int, int>,"
        " PRIMARY KEY (k, c))",
        "INSERT INTO shop.t (k, c, s, v, l, m) VALUES (1, 1, 2, 'a', [3, 1], {1: 2}) USING TIMESTAMP 50",
        "UPDATE shop.t USING TIMESTAMP 60 AND TTL 5000 SET v = 'b', l = l + [2], m[5] = 6"
        " WHERE k = 1 AND c = 1",
        "INSERT INTO shop.t (k, c) VALUES (2, 1)",
        "INSERT INTO shop.t (k, c, v) VALUES (3, 1, 'brief') USING TTL 15",
    ]:
        first.execute(statement)
    times = ", ".join(f"writetime({column})" for column in COLUMNS)
    everything = f"SELECT JSON k, c, s, {', '.join(COLUMNS)}, {times} FROM shop.t WHERE k IN (1, 2)"
    wanted = first.rows(everything)
    assert len(wanted) == 2

    for source, target in (first, middle), (middle, last):
        move(source, target)
        assert target.rows(everything) == wanted
        ((left,),) = target.rows("SELECT ttl(v) FROM shop.t WHERE k = 1")
        assert 4000 < left <= 5000
    for host in middle, last:
        wait_until(lambda host=host: not host.rows("SELECT k FROM shop.t WHERE k = 3"), "the row to expire")
