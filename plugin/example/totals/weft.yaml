plugins:
  - name: totals
    pointcut: {tables: [shop.orders]}
    table: shop.orders
    by: customer
    sum: amount              # a bigint or an int
    into: customer_totals    # a derived table, which the plugin makes: customer, count, sum
