// The Node driver's part in test_drivers.py. Usage: node client.js PORT STATEMENT...
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout } = require('node:timers/promises');
const cassandra = require('cassandra-driver');

const client = new cassandra.Client({
  contactPoints: [`127.0.0.1:${process.argv[2]}`],
  localDataCenter: 'datacenter1',
});
client.on('log', (level, source, message) => {
  if (level === 'warning' || level === 'error') console.log(level.toUpperCase(), source, message);
});

const INSERT = 'INSERT INTO app.events (round, n, note, tags, place) VALUES (?, ?, ?, ?, ?)';
const SELECT = 'SELECT n, note, tags, place FROM app.events WHERE round = ?';

async function work(round) {
  const values = (n) => [round, n, n ? `né ${n}` : undefined, ['a', 'b'], { street: 'Elm', zip: n }];
  await client.execute(INSERT, values(0), { prepare: true });
  const rest = Array.from({ length: 24 }, (_, i) => ({ query: INSERT, params: values(i + 1) }));
  await client.batch(rest, { prepare: true });

  const page = await client.execute(SELECT, [round], { prepare: true, fetchSize: 10 });
  assert.equal(page.rowLength, 10);
  const rows = [];
  for await (const row of page) rows.push([round, row.n, row.note ?? undefined, row.tags, row.place]);
  assert.deepEqual(rows, Array.from({ length: 25 }, (_, n) => values(n)));

  const table = await client.metadata.getTable('app', 'events');
  assert.deepEqual([table.clusteringKeys[0].name, table.gcGraceSeconds], ['n', 864000]);
  assert.deepEqual(table.indexes.map((index) => index.target), ['note']);
}

async function main() {
  await client.connect();
  for (const statement of process.argv.slice(3)) assert((await client.execute(statement)).info.isSchemaInAgreement);
  await work(1);
  console.log('waiting');
  await once(process.stdin, 'data');
  process.stdin.destroy();
  while (!client.hosts.values().every((host) => host.isUp()) || !client.controlConnection.host) await setTimeout(50);
  console.log('reconnected');
  await work(2);
  await client.shutdown();
  process.exit(0); // A reconnection that overlaps shutdown() can leave a socket open.
}

main().catch((error) => {
  console.log(error);
  process.exit(1);
});
