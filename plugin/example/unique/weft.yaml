plugins:
  - name: unique
    pointcut: {tables: [shop.users]}
    table: shop.users
    column: email
    holders: users_by_email   # a derived table, which the plugin makes
