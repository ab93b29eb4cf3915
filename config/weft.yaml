# Weft's settings. `weft serve -c weft.yaml` runs with this file as it is, `weft check -c weft.yaml`
# reports every mistake in it, and `weft reload` or SIGHUP puts a change into effect.
#
# Relative paths start at this file's folder. In any value, ${NAME} reads the environment and
# ${file:PATH} a file. The values shown are the defaults, unless they are marked as examples.

listen: 127.0.0.1:9042          # port 0 picks a free one; a change needs a restart

storage:                        # a change needs a restart
  engine: embedded              # or cassandra, with hosts: [ADDRESS:PORT, ...]
  path: data
  sync: always                  # on disk before the reply; or periodic

log:
  level: info                   # debug, info, warning or error
  format: text                  # or json

# Without users every client is an admin, and only loopback can be listened on. For example:
# users:
#   app: {password: "${file:app.hash}", access: write}   # `weft passwd` makes the hash
# tls: {certificate: weft.crt, key: weft.key}

plugin_dir: plugins             # searched first, then the plugins that ship with weft
plugin_timeout: 10s             # a call into a plugin that takes longer is a hang

# Woven in this order; `name: x` loads x.so. The keys name, as, enabled and pointcut are the host's,
# and every other key is the plugin's. These entries are examples.
plugins:
  - name: index                 # sorted indexes; it also carries out CREATE INDEX
    # indexes:
    #   users_by_place: {table: shop.users, columns: [state, zip]}
    #   users_by_email: {table: shop.users, columns: ["casefold(email)"]}

  - name: trigger               # delivers every change, in order, to a sink
    enabled: false
    triggers:
      users_report:
        table: shop.users
        sink: postgres
        with: {dsn: "dbname=reports password=${file:pg.secret}", table: users}

  - name: example               # refuses what is not an e-mail address
    enabled: false
    pointcut: {tables: ["shop.*"], columns: [email]}
    max_length: 254

  - name: trace                 # times every join point: SELECT * FROM weft.trace
    enabled: false
    slow: 100ms

# Plain C functions from any library, for indexes and WHERE. For example:
# functions:
#   geohash: {library: geo.so, symbol: geohash, args: [double, double], returns: text}
