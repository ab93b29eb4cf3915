"""Nodes and hosts that come and go."""

import socket
import struct

from cluster import only
from harness import wait_until

pytest_plugins = ["relay", "sinks"]


def value(data):
    return struct.pack(">i", len(data)) + data


def with_body(frame, body):
    return frame[:5] + value(body)


def test_a_node_that_the_cluster_no_longer_lists_is_no_longer_dialled(relay, new_host):
    with socket.create_server(("127.0.0.1", 0)) as remote:
        address, port = socket.inet_aton("127.0.0.1"), struct.pack(">i", remote.getsockname()[1])
        tokens = struct.pack(">i", 1) + value(b"0")
        peer = b"".join(map(value, [b"i" * 16, b"remote", address, port, tokens]))

        def add_the_peer(request, reply):  # In place of the count of no rows.
            is_asked = b"native_port, tokens FROM system.peers_v2" in request
            return with_body(reply, reply[9:-4] + struct.pack(">i", 1) + peer) if is_asked else reply

        relay.rewriting = add_the_peer
        host = new_host()
        host.configure(storage={**host.settings["storage"], "hosts": [relay.address]}).start()
        remote.settimeout(60)
        for _ in range(2):
            remote.accept()[0].close()

        relay.rewriting = None
        event = b"\0\x0fTOPOLOGY_CHANGE\0\x0cREMOVED_NODE\4" + address + port
        relay.announce(with_body(b"\x84\0\xff\xff\x0c", event))
        wait_until(lambda: "no longer tried" in host.log(), "the node to be forgotten")
        remote.settimeout(2)
        dialled = 0
        while dialled < 2:
            try:
                remote.accept()[0].close()
            except TimeoutError:
                break
            dialled += 1
        assert dialled < 2  # One may have been under way.


def test_a_connected_driver_is_told_of_hosts_that_come_and_go(new_host):
    first = only(new_host("first")).start()
    with first.connect(topology_event_refresh_window=0, status_event_refresh_window=0) as driver:
        driver.connect()

        def ports():
            return sorted(each.endpoint.port for each in driver.metadata.all_hosts())

        assert ports() == [first.port]
        second = new_host("second", storage=first.settings["storage"]).start()
        wait_until(lambda: ports() == sorted([first.port, second.port]), "the new host")
        second.stop()
        wait_until(lambda: ports() == [first.port], "the host to go")
