"""Users who ask a host things, and keep all that they can see of its answers."""

import contextlib
import functools

from cassandra import DriverException
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import NoHostAvailable
from cassandra.protocol import ErrorMessage
from cassandra.query import SimpleStatement
from test_access import PASSWORD, users


def with_admins(host, *names):
    """Gives a host that has not started these users and `ops`, as whom its own session logs in."""
    host.connect = functools.partial(host.connect, auth_provider=PlainTextAuthProvider("ops", PASSWORD))
    return host.configure(users=users(**dict.fromkeys(["ops", *names], "admin")))


class Observer:
    def __init__(self, session):
        self.session = session

    def pages(self, statement, size=None):
        """Each page's rows with its paging state; or the error."""
        found, state = [], None
        try:
            while not found or state:
                result = self.session.execute(SimpleStatement(statement, fetch_size=size), paging_state=state)
                state = result.paging_state
                found.append(([tuple(row) for row in result.current_rows], state))
        except NoHostAvailable as error:
            return repr(*error.errors.values())
        except (DriverException, ErrorMessage) as error:
            return repr(error)
        return found

    def rows(self, statement, size=None):
        """All the rows; or the error."""
        pages = self.pages(statement, size)
        return pages if isinstance(pages, str) else [row for rows, _ in pages for row in rows]


@contextlib.contextmanager
def observer(host, user):
    with host.connect(auth_provider=PlainTextAuthProvider(user, PASSWORD)) as cluster:
        yield Observer(cluster.connect())
