// The Java driver's part in test_drivers.py. Usage: java Client.java PORT STATEMENT...
import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.cql.*;
import com.datastax.oss.driver.api.core.metadata.NodeState;
import com.datastax.oss.driver.api.core.metadata.schema.KeyspaceMetadata;
import com.datastax.oss.driver.api.core.type.UserDefinedType;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;

public class Client {
    static void expect(Object found, Object wanted) {
        if (!Objects.equals(found, wanted)) throw new AssertionError(found + " is not " + wanted);
    }

    static void work(CqlSession session, PreparedStatement insert, PreparedStatement select, int round) {
        KeyspaceMetadata app = session.getMetadata().getKeyspace("app").orElseThrow();
        UserDefinedType place = app.getUserDefinedType("place").orElseThrow();
        expect(app.getTable("events").orElseThrow().getIndexes().size(), 1);
        expect(session.getMetadata().getTokenMap().isPresent(), true);

        BatchStatementBuilder batch = BatchStatement.builder(BatchType.LOGGED);
        for (int n = 0; n < 25; n++) {
            BoundStatement row = insert.bind(round, n, "n\u00e9 " + n, Set.of("a", "b"), place.newValue("Elm", n));
            if (n == 0) session.execute(row);
            else batch.addStatement(row);
        }
        session.execute(batch.build());

        ResultSet rows = session.execute(select.bind(round).setPageSize(10));
        expect(rows.getAvailableWithoutFetching(), 10);
        int n = 0;
        for (Row row : rows) {
            expect(row.getString("note"), "n\u00e9 " + n);
            expect(row.getSet("tags", String.class), Set.of("a", "b"));
            expect(row.getUdtValue("place").getInt("zip"), n++);
        }
        expect(n, 25);
    }

    public static void main(String[] arguments) throws Exception {
        InetSocketAddress address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        try (CqlSession session =
                CqlSession.builder().addContactPoint(address).withLocalDatacenter("datacenter1").build()) {
            for (String statement : Arrays.copyOfRange(arguments, 1, arguments.length))
                expect(session.execute(statement).getExecutionInfo().isSchemaInAgreement(), true);
            PreparedStatement insert =
                    session.prepare("INSERT INTO app.events (round, n, note, tags, place) VALUES (?, ?, ?, ?, ?)");
            PreparedStatement select = session.prepare("SELECT * FROM app.events WHERE round = ?");
            work(session, insert, select, 1);
            System.out.println("waiting");
            System.in.read();
            // One connection is the control connection, and the other is the pool's.
            while (!session.getMetadata().getNodes().values().stream()
                    .allMatch(node -> node.getState() == NodeState.UP && node.getOpenConnections() == 2))
                Thread.sleep(50);
            System.out.println("reconnected");
            work(session, insert, select, 2);
        }
    }
}
