listen: 127.0.0.1:0
storage: {path: data}
plugins:
  - name: index
    indexes:
      by_place: {table: old.people, columns: [state, zip], buckets: 4}
      by_word: {table: old.people, columns: ["words(casefold(bio))"]}
      by_reading: {table: old.series, columns: [sensor, reading], partition: 1}
  - name: trigger
    triggers:
      people: {table: old.people, sink: sqlite, with: {path: mirror.db}}
