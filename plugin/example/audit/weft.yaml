plugins:
  - name: audit
    pointcut: {tables: ["shop.*"]}
    keyspace: audit    # it must exist; DROP KEYSPACE shop then leaves the trail alone
    trail: changes     # a derived table, which the plugin makes
