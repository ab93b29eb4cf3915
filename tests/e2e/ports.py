"""Loopback ports for test servers that must be told theirs, or that keep it across a restart."""

import contextlib
import socket

# Below those that Linux hands out, which any connection could take while the server is not listening.
PORTS = range(21000, 32768)

_claims = []


def free_port():
    """No other test is given the port while this process lives: an abstract socket holds its name."""
    for port in PORTS:
        claim = socket.socket(socket.AF_UNIX)
        with contextlib.suppress(OSError):
            claim.bind(f"\0weft-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
            _claims.append(claim)
            return port
        claim.close()
    raise RuntimeError("no port is free")
