# CREATE TABLE shop.customers (id int PRIMARY KEY, name text, card text)
plugins:
  - name: mask
    pointcut: {tables: [shop.customers]}
    column: card
    shown: "****"
    readers: [billing]    # These users see and write the values.
