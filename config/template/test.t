#!/bin/sh
# A TAP test, for `make test` or `prove ./test.t`. Each script runs against a throwaway host.
cd "$(dirname "$0")" || exit 1

cql() {
    weft cql -c weft.yaml -e "
        CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
        CREATE TABLE shop.users (id int PRIMARY KEY, name text);
        $1" 2>&1
}

# expect DESCRIPTION TEXT STATEMENTS: what the statements print holds the text.
expect() {
    output=$(cql "$3")
    case $output in
    *"$2"*) echo "ok - $1" ;;
    *)
        echo "not ok - $1"
        echo "$output" | sed 's/^/# /'
        failed=1
        ;;
    esac
}

failed=0
echo 1..2
expect "an ordinary write goes through" "ada" \
    "INSERT INTO shop.users (id, name) VALUES (1, 'ada'); SELECT name FROM shop.users"
expect "a long value is refused" "name is longer than 20 bytes" \
    "INSERT INTO shop.users (id, name) VALUES (2, 'Augusta Ada King, Countess of Lovelace')"
exit $failed
