"""A real OpenSearch on loopback, its indexes, and a proxy in front of it that can delay and lose requests."""

import contextlib
import http.client
import json
import os
import subprocess
import tempfile
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

from harness import DEADLINE, wait_until
from ports import free_port

START_DEADLINE = 900  # The first start also installs it.


def exchange(port, method, path, body=None):
    """The code and the bytes of the answer."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)) as connection:
        connection.request(method, path, body or None, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        return answer.status, answer.read()


def accepts(port):
    with contextlib.suppress(OSError):
        return exchange(port, "GET", "/_cluster/health?wait_for_status=yellow")[0] == 200


@contextlib.contextmanager
def running_node():
    """Gives the port. The folder is not pytest's, which the user `nobody` cannot reach."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="weft-search-") as folder:
        log = Path(folder) / "output.log"
        with log.open("wb") as output:
            command = [Path(__file__).parent / "node", folder, str(port)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

        def started():
            assert process.poll() is None, f"OpenSearch did not start:\n{log.read_text()[-4000:]}"
            return accepts(port)

        try:
            wait_until(started, "OpenSearch to start", START_DEADLINE)
            yield port
        finally:
            process.kill()
            process.wait()


class Cluster:
    """Every name that a test uses begins with `prefix`, and `close` removes them all."""

    def __init__(self, port):
        self.port, self.prefix = port, f"weft{os.urandom(4).hex()}"
        self.has_snapshots = False

    def __call__(self, method, path, body=None, allow=()):
        """Numbers with a fraction come as Decimal, with all of their digits."""
        code, answer = exchange(self.port, method, path, body is not None and json.dumps(body, default=float))
        assert code < 300 or code in allow, answer
        return json.loads(answer, parse_float=Decimal)

    def index(self, name="t"):
        return Index(self, f"{self.prefix}-{name}")

    def snapshots(self):
        if not self.has_snapshots:
            self("PUT", f"/_snapshot/{self.prefix}", {"type": "fs", "settings": {"location": self.prefix}})
        self.has_snapshots = True
        return f"/_snapshot/{self.prefix}"

    def names(self):
        return set(self("GET", f"/{self.prefix}*/_settings?expand_wildcards=all"))

    def close(self):
        self("DELETE", f"/{self.prefix}*?expand_wildcards=all")
        self("DELETE", f"/_index_template/{self.prefix}", allow=[404])
        self("DELETE", f"/_ingest/pipeline/{self.prefix}", allow=[404])
        self("DELETE", f"/_snapshot/{self.prefix}", allow=[404])


class Index:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def __call__(self, method, endpoint="", body=None, **options):
        return self.cluster(method, f"/{self.name}{endpoint}", body, **options)

    def trigger(self, table, through=None, **options):
        url = f"http://127.0.0.1:{(through or self.cluster).port}/{self.name}"
        return {"table": table, "sink": "http", "with": {"url": url, "format": "bulk", **options}}

    def search(self, **body):
        self("POST", "/_refresh")
        return self("POST", "/_search", {"size": 10000, **body})

    def ids(self, **body):
        """Of the hits of a search, in order."""
        return [hit["_id"] for hit in self.search(_source=False, **body)["hits"]["hits"]]

    def documents(self):
        """By id, without Weft's own fields and those that are null."""
        own = {"weft_trigger", "weft_stream", "weft_position", "weft_version", "weft_sort"}
        return {
            hit["_id"]: {k: v for k, v in hit["_source"].items() if k not in own and v is not None}
            for hit in self.search()["hits"]["hits"]
        }

    def comes_to_hold(self, documents, ignoring=()):
        def present():
            return {key: document for key, document in self.documents().items() if key not in ignoring}

        def holds():
            with contextlib.suppress(AssertionError):  # It may be missing for a while.
                return present() == documents

        with contextlib.suppress(AssertionError):
            wait_until(holds)
        assert present() == documents, self.name

    def get(self, key):
        return self("GET", f"/_doc/{quote(key, safe='')}")["_source"]

    def put(self, key, document):
        self("PUT", f"/_doc/{quote(key, safe='')}?refresh", document)

    def fields(self):
        return self("GET", "/_mapping")[self.name]["mappings"]["properties"]

    def empty(self):
        self("POST", "/_refresh")
        self("POST", "/_delete_by_query?refresh&conflicts=proceed", {"query": {"match_all": {}}})

    def snapshot(self):
        path = f"{self.cluster.snapshots()}/{os.urandom(4).hex()}"
        body = {"indices": self.name, "include_global_state": False}
        self.cluster("PUT", f"{path}?wait_for_completion=true", body)
        return path

    def restore(self, snapshot):
        """Over the closed index, which so keeps its uuid."""
        self("POST", "/_close")
        self.cluster("POST", f"{snapshot}/_restore?wait_for_completion=true")


class Proxy:
    """`handle(request)` may be replaced. It gives a code and a body, or None to hang up."""

    def __init__(self, cluster):
        self.cluster, self.handle = cluster, self.forward
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def relay(self):
                length = int(self.headers.get("Content-Length", 0))
                request = SimpleNamespace(method=self.command, path=self.path, body=self.rfile.read(length))
                answer = len(request.body) == length and proxy.handle(request)
                self.close_connection = not answer
                if answer:
                    self.send_response(answer[0])
                    self.send_header("Content-Length", len(answer[1]))
                    self.end_headers()
                    self.wfile.write(answer[1])

            do_GET = do_PUT = do_POST = do_DELETE = relay

            def handle(self):
                with contextlib.suppress(ConnectionError):  # The host was killed, or gave up.
                    super().handle()

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self.server.server_port
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def forward(self, request):
        return exchange(self.cluster.port, request.method, request.path, request.body)

    def withhold(self, words, after_forwarding=False):
        """Answers the next request that has `words` with a gateway's timeout. The list returned gains it."""
        withheld = []

        def handle(request):
            if withheld or words not in f"{request.path} {request.method}":
                return self.forward(request)
            if after_forwarding:
                self.forward(request)
            withheld.append(request)
            return 504, b""

        self.handle = handle
        return withheld

    def close(self):
        self.server.shutdown()
        self.server.server_close()
