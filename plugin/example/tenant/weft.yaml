# CREATE TABLE shop.notes (tenant text, id int, body text, PRIMARY KEY (tenant, id))
plugins:
  - name: tenant
    pointcut: {tables: [shop.notes]}
    column: tenant       # In the partition key. It holds the name of the user whose row it is.
    operators: [ops]     # These users see and change everything.
