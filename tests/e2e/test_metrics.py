"""The metrics plugin, over HTTP."""

import concurrent.futures
import http.client
import re
import socket

import frames as f
import pytest
from harness import DEADLINE, wait_until, weft

SAMPLE = re.compile(r'([a-z_0-9]+\{(?:[a-z_]+="(?:[^"\\\n]|\\["\\n])*",?)*\}) (\S+)')


def get(port, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(port):
    code, text = get(port, "/metrics")
    samples = [SAMPLE.fullmatch(line).groups() for line in text.splitlines() if not line.startswith("#")]
    assert code == 200 and len(dict(samples)) == len(samples)
    return {name: float(number) for name, number in samples}


def await_port(host, times=1):
    def ports():
        found = re.findall(r"serving http://127.0.0.1:(\d+)/metrics", host.log())
        return found[times - 1 :]

    return int(wait_until(ports, "the metrics port")[0])


def weave(host, *others, listen="127.0.0.1:0"):
    return host.configure(plugins=[*others, {"name": "metrics", "listen": listen}])


def test_requests_and_their_latency_are_counted(new_host):
    host = weave(new_host()).start()
    port = await_port(host)
    with f.Wire(host) as wire:
        wire.run(*[f.PING] * 5)
        assert wire.query("SELEKT").code == f.SYNTAX
        metrics = scrape(port)
    assert metrics['weft_requests_answered{kind="query"}'] == 6
    assert metrics['weft_requests_errors{kind="query"}'] == 1
    assert metrics['weft_clients_connections{protocol="cql"}'] == 1
    buckets = [
        n for name, n in metrics.items() if name.startswith('weft_request_seconds_bucket{kind="query"')
    ]
    assert buckets == sorted(buckets) and buckets[-2:] == [6, 6]
    assert metrics['weft_request_seconds_count{kind="query"}'] == 6
    assert metrics['weft_request_seconds_sum{kind="query"}'] > 0
    assert (get(port, "/")[0], get(port, "/metrics", "POST")[0]) == (404, 405)


def test_reloads_index_states_and_trigger_lag_are_there(new_host):
    host = new_host().start()
    table = f"{host.new_keyspace()}.t"
    host.execute(f"CREATE TABLE {table} (k int PRIMARY KEY, v text)")
    index = {"name": "index", "indexes": {"by_v": {"table": table, "columns": ["v"]}}}
    sink = {"table": table, "sink": "sqlite", "with": {"path": "mirror.db"}}
    weave(host, index, {"name": "trigger", "triggers": {"copy": sink}}).reload()
    port = await_port(host)

    def sample(pattern):
        return [number for name, number in scrape(port).items() if re.fullmatch(pattern, name)]

    wait_until(lambda: sample(r'weft_indexes_state\{.*by_v.*state="ready"\}') == [1], "the index")
    wait_until(lambda: sample(r'weft_triggers_state\{name="copy",state="following"\}'), "the trigger")
    assert host.command("trigger", "pause", "copy").returncode == 0
    host.execute(f"INSERT INTO {table} (k, v) VALUES (1, 'a')")
    wait_until(lambda: sample(r"weft_triggers_pending\{.*") == [1], "the backlog")
    wait_until(lambda: sample(r"weft_triggers_lag_seconds\{.*") > [0], "the lag")
    assert sample(r"weft_host_reloads\{.*") == [1]


def test_any_status_table_becomes_metrics_and_its_problems_fail_the_health_check(new_host):
    gate = {"name": "gate", "label": 'a"b\\c\nd'}
    host = weave(f.with_gate(new_host()), gate).start()
    port, labels = await_port(host), r'name="a\"b\\c\nd"'
    metrics = scrape(port)
    assert metrics[f'weft_gates_state{{{labels},state="open"}}'] == 1
    assert metrics[f"weft_gates_waiting{{{labels}}}"] == metrics[f"weft_gates_problem{{{labels}}}"] == 0
    assert get(port, "/health") == (200, "ok\n")

    weave(host, {**gate, "problem": "rusty"}).reload()
    assert scrape(port)[f"weft_gates_problem{{{labels}}}"] == 1
    assert get(port, "/health") == (503, f'weft.gates{{{labels},problem="rusty"}}\n')


def test_a_port_that_is_taken_shows_in_status_until_it_is_free(new_host):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        host = weave(new_host(), listen=f"127.0.0.1:{port}").start()
        wait_until(lambda: "Address already in use" in host.command("status").stdout, "the problem")
    assert await_port(host) == port
    wait_until(lambda: host.command("status").returncode == 0, "the problem to go")


def test_a_successor_takes_over_the_port_while_it_is_being_scraped(new_host):
    host = weave(new_host()).start()
    port, done = await_port(host), []

    def keep_scraping():
        while not done:
            try:
                get(port, "/metrics")
            except (OSError, http.client.HTTPException):
                continue

    with concurrent.futures.ThreadPoolExecutor() as pool:
        scraper = pool.submit(keep_scraping)
        try:
            for turn in range(2, 8):
                weave(host, listen=f"{['localhost', '127.0.0.1'][turn % 2]}:{port}").reload()
                wait_until(lambda turn=turn: host.log().count("serving http") == turn, "the successor")
        finally:
            done.append(True)
        scraper.result()
    assert get(port, "/health") == (200, "ok\n") and "cannot open" not in host.log()


@pytest.mark.parametrize("address", ["9180", "127.0.0.1:", "127.0.0.1:70000", "nowhere:9180"])
def test_a_bad_address_is_a_mistake(new_host, address):
    done = weft("check", "-c", weave(new_host(), listen=address).config)
    assert done.returncode == 1 and "not an IP address and port" in done.stdout + done.stderr
