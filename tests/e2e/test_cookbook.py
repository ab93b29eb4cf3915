"""The cookbook's plugins for writes: unique, totals, audit and copy, each with its own weft.yaml."""

import collections
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cassandra import InvalidRequest, OperationTimedOut, Unauthorized, Unavailable, WriteTimeout
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.protocol import OverloadedErrorMessage
from harness import SEED, scaled, wait_until, weft
from recipes import batch, recipe, succeeds

ORDER = "day, id, customer, amount"
TRY_AGAIN = (Unavailable, WriteTimeout, OverloadedErrorMessage)


@pytest.fixture(scope="module")
def shop(shared_host):
    """The users and orders that it begins with were there before the plugins."""
    host = shared_host
    host.new_keyspace("shop")
    host.new_keyspace("audit")
    host.execute("CREATE TABLE shop.users (id int PRIMARY KEY, email text)")
    columns = "day int, id int, customer text, amount bigint"
    host.execute(f"CREATE TABLE shop.orders ({columns}, PRIMARY KEY (day, id))")
    host.execute(f"CREATE TABLE shop.orders_by_customer ({columns}, PRIMARY KEY (customer, day, id))")
    host.reload(plugins=[recipe(host, "audit"), recipe(host, "copy")])
    host.execute(batch(user(-1, "early"), *(order(-1, n, "early", n) for n in range(300))))
    host.reload(plugins=[recipe(host, name) for name in ("unique", "totals", "audit", "copy")])
    wait_until(lambda: succeeds(host, user(-2, "ready")), "the e-mails to be listed")
    wait_until(lambda: totals(host) == {"early": (300, 44850)}, "the totals to be built")
    return host


def user(number, email, using=""):
    return f"INSERT INTO shop.users (id, email) VALUES ({number}, '{email}') {using}"


def order(day, number, customer, amount, using=""):
    return f"INSERT INTO shop.orders ({ORDER}) VALUES ({day}, {number}, '{customer}', {amount}) {using}"


def totals(host):
    return {name: (n, total) for name, n, total in host.rows("SELECT * FROM shop.customer_totals")}


def faults(host):
    """How the totals, the copy and the trail differ from a scan."""
    orders = host.rows(f"SELECT {ORDER} FROM shop.orders")
    placed = {row for row in orders if row[2]}
    scanned = collections.defaultdict(lambda: (0, 0))
    for _, _, customer, amount in placed:
        scanned[customer] = (scanned[customer][0] + 1, scanned[customer][1] + (amount or 0))
    rows = {("shop.orders", row) for row in orders}
    rows |= {("shop.users", row) for row in host.rows("SELECT id, email FROM shop.users")}

    # Each state of a row is entered as often as it is left, but for the one that it is in.
    states = collections.Counter()
    for source, before, after in host.rows("SELECT source, before, after FROM audit.changes"):
        for state, step in (before, -1), (after, 1):
            if state and source in ("shop.orders", "shop.users"):
                values = json.loads(state)
                names = ORDER.split(", ") if source == "shop.orders" else ("id", "email")
                states[source, tuple(values[name] for name in names)] += step
    found = {
        "totals": set(scanned.items()) ^ set(totals(host).items()),
        "copy": placed ^ set(host.rows(f"SELECT {ORDER} FROM shop.orders_by_customer")),
        "trail": {(state, n) for state, n in states.items() if n} ^ {(row, 1) for row in rows},
    }
    return {name: sorted(wrong, key=repr)[:10] for name, wrong in found.items() if wrong}


def test_an_email_has_one_holder_and_can_be_swapped_or_taken_once_it_expires(shop):
    shop.execute(batch(user(-3, "a"), user(-4, "b"), user(-5, "brief", "USING TTL 2")))
    for taken in user(-6, "early"), user(-6, "brief"), batch(user(-6, "new"), user(-7, "new")):
        with pytest.raises(InvalidRequest, match="is taken"):
            shop.execute(taken)
    with pytest.raises(InvalidRequest, match="is taken"):
        shop.execute(user(-6, "a", "IF NOT EXISTS"))
    shop.execute(batch(user(-3, "b"), user(-4, "a")))
    wait_until(lambda: not shop.rows("SELECT id FROM shop.users WHERE id = -5"), "the expiry")
    assert shop.execute(user(-6, "brief", "IF NOT EXISTS")).was_applied
    with pytest.raises(InvalidRequest, match='email "a" is taken'):
        shop.execute(user(-7, "a"))
    with pytest.raises(InvalidRequest, match="remove that plugin first"):
        shop.execute("ALTER TABLE shop.users DROP email")


def test_a_write_that_loses_to_a_delete_leaves_no_copy(shop):
    shop.execute("DELETE FROM shop.orders USING TIMESTAMP 20 WHERE day = -2 AND id = 1")
    shop.execute("DELETE customer FROM shop.orders USING TIMESTAMP 20 WHERE day = -2 AND id = 2")
    shop.execute("DELETE amount FROM shop.orders USING TIMESTAMP 20 WHERE day = -2 AND id = 3")
    for number in 1, 2, 3:
        shop.execute(order(-2, number, "late", 5, "USING TIMESTAMP 10"))
    assert shop.rows("SELECT id, amount FROM shop.orders_by_customer WHERE customer = 'late'") == [(3, None)]
    assert totals(shop)["late"] == (1, 0)
    with pytest.raises(Unauthorized, match="is a copy"):
        shop.execute("DELETE FROM shop.orders_by_customer WHERE customer = 'late'")


def random_write(rng):
    def one():
        day, number, customer = rng.randrange(12), rng.randrange(6), f"c{rng.randrange(20)}"
        where, using = (
            f"WHERE day = {day} AND id = {number}",
            rng.choice(["", "", "", "USING TTL 1", "USING TTL 2"]),
        )
        return rng.choice(
            [
                *[user(rng.randrange(60), f"e{rng.randrange(40)}", using)] * 3,
                f"DELETE FROM shop.users WHERE id = {rng.randrange(60)}",
                *[order(day, number, customer, rng.randrange(100), using)] * 4,
                f"UPDATE shop.orders {using} SET customer = '{customer}' {where}",
                f"UPDATE shop.orders {using} SET amount = {rng.choice([7, 'null'])} {where}",
                f"DELETE FROM shop.orders {where}",
                f"DELETE FROM shop.orders WHERE day = {day} AND id > {number}",
            ]
        )

    return one() if rng.random() < 0.6 else batch(*(one() for _ in range(rng.randint(2, 5))))


def test_all_four_stay_exact_under_32_writers_wide_deletes_expiry_reloads_and_kills(shop):
    done, stored, sessions = threading.Event(), [], [shop.session]

    def write(writer):
        rng = random.Random(SEED * 100 + writer)
        while not done.is_set():
            try:
                sessions[-1].execute(random_write(rng), timeout=20)
                stored.append(writer)
            except InvalidRequest as refusal:
                assert "is taken" in str(refusal)
            except (*TRY_AGAIN, NoHostAvailable, ConnectionException, OperationTimedOut):
                time.sleep(0.05)

    def delete_day(day):
        try:
            return shop.execute(f"DELETE FROM shop.orders WHERE day = {day}") is not None
        except TRY_AGAIN:
            return False

    def go_on():
        goal = len(stored) + scaled(250)
        wait_until(lambda: len(stored) >= goal or any(each.done() for each in writers), "more writes")

    for day in 100, 101:
        for first in range(0, 2200, 200):
            shop.execute(batch(*(order(day, n, f"c{n % 20}", n) for n in range(first, first + 200))))
    with ThreadPoolExecutor(33) as pool:
        writers = [pool.submit(write, number) for number in range(32)]
        try:
            for turn in range(2):
                go_on()
                for name in "unique", "totals", "audit", "copy":  # A new file restarts its plugin.
                    with (shop.plugin_dir / f"{name}.so").open("ab") as library:
                        library.write(b"\0")
                shop.reload()
                wide = pool.submit(wait_until, lambda day=100 + turn: delete_day(day), "the delete")
                if turn:
                    gone = "SELECT id FROM shop.orders WHERE day = 101 AND id = 0"
                    wait_until(lambda gone=gone: not shop.rows(gone), "the delete to begin")
                else:
                    wide.result()
                    go_on()
                shop.kill()
                sessions.append(shop.start().session)
            go_on()
        finally:
            done.set()
    for each in writers:
        each.result()

    expiring = ["SELECT ttl(email) FROM shop.users", "SELECT ttl(customer), ttl(amount) FROM shop.orders"]
    wait_until(lambda: not any(any(row) for query in expiring for row in shop.rows(query)), "the last expiry")
    deadline = time.monotonic() + 30
    wait_until(lambda: not faults(shop) or time.monotonic() > deadline, "expiry to be reported", 120)
    assert faults(shop) == {}
    assert shop.rows("SELECT id FROM shop.orders WHERE day IN (100, 101)") == []
    emails = [email for (email,) in shop.rows("SELECT email FROM shop.users") if email]
    assert len(emails) == len(set(emails)) > 10
    # On a slow machine a catch-up can wait out its time behind the wide delete, and is then tried again.
    assert all("limits.lock_wait" in line for line in shop.log().splitlines() if "cannot catch up" in line)


def test_32_writers_racing_for_each_email_leave_it_one_holder(shop):
    def race(writer):
        won = []
        for email in range(scaled(40)):
            try:
                shop.execute(user(1000 + email * 32 + writer, f"prize{email}"))
                won.append(email)
            except InvalidRequest as refusal:
                assert "is taken" in str(refusal)
        return won

    with ThreadPoolExecutor(32) as pool:
        assert sorted(sum(pool.map(race, range(32)), [])) == list(range(scaled(40)))


def test_the_trail_names_the_user_and_outlives_its_table_and_keyspace(shop):
    password = weft("passwd", input="secret").stdout.strip()
    shop.reload(plugins=[recipe(shop, "audit")])
    shop.configure(users={"ada": {"password": password, "access": "admin"}}).sighup()
    with shop.connect(auth_provider=PlainTextAuthProvider("ada", "secret")) as cluster:
        session = cluster.connect()
        session.execute("CREATE TABLE shop.notes (id int PRIMARY KEY)")
        session.execute("INSERT INTO shop.notes (id) VALUES (7)")
        session.execute("TRUNCATE shop.notes")
        session.execute("DROP KEYSPACE shop")
        query = """SELECT what, user, address FROM audit.changes
                   WHERE source = 'shop.notes' AND row_key IN ('{"id":7}', '{}')"""
        entries = [tuple(row) for row in session.execute(query)]
    assert entries == [
        (what, "ada", "127.0.0.1") for what in ("insert", "create table", "truncate", "drop table")
    ]
