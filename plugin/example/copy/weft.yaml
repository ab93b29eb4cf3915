plugins:
  - name: copy
    pointcut: {tables: [shop.orders, shop.orders_by_customer]}
    from: shop.orders
    to: shop.orders_by_customer   # an ordinary table, with some of the same columns and another key
