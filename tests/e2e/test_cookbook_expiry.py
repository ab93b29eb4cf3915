"""While expiry is behind, a backfill shows a row as its next change will, or live if the plugin prefers."""

import time

from conftest import ON_CASSANDRA
from filling import fill
from harness import wait_until
from indexing import on, verify, wait_for
from recipes import recipe

ROWS, LARGE_ROWS = 1500, 50


def test_totals_and_an_index_that_are_built_while_expiry_is_behind_equal_a_scan(host):
    host.new_keyspace("shop")
    host.new_keyspace("audit")
    host.execute("CREATE TABLE shop.orders (id int PRIMARY KEY, customer text, amount bigint)")
    fill(host, "INSERT INTO shop.orders (id, customer, amount) VALUES (?, 'ann', 1)", ROWS + 1, "n")
    audit = recipe(host, "audit")
    host.reload(plugins=[audit])
    update, small = "UPDATE shop.orders USING TTL 4 SET {} WHERE id = ?".format, ROWS - LARGE_ROWS
    fill(host, update("amount = 7"), small, "n")
    fill(host, update(f"customer = '{'x' * 9000}'"), LARGE_ROWS, "n", first=small)
    host.stop()
    time.sleep(5)

    index = {"name": "index", "indexes": {"by_customer": on("shop.orders", "customer")}}
    host.configure(plugins=[audit, recipe(host, "totals"), index]).start()
    wait_until(lambda: host.rows("SELECT count(*) FROM audit.changes") == [(2 * ROWS,)], "the expiries")
    totals = "SELECT * FROM shop.customer_totals"
    wait_until(lambda: host.rows(totals) == [("ann", small + 1, 1)], "exact totals")
    if not ON_CASSANDRA:  # There a row that is read again under its lock comes as it was reported.
        wait_for(host, "by_customer")
        assert verify(host) == (0, []) and "has failed" not in host.log(), "an expired value was too long"
