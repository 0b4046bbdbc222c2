# The tests of WatchFunc use this package and its variant. After a change, run `sqlc generate` here.
version: "2"
sql:
  - engine: sqlite
    schema: schema.sql
    queries: queries.sql
    gen:
      go:
        package: chat
        out: .
        emit_prepared_queries: true
        overrides:
          - column: message.room
            go_type: { type: Room }
  - engine: sqlite
    schema: schema.sql
    queries: queries.sql
    gen:
      go:
        package: variant
        out: variant
        emit_result_struct_pointers: true
        emit_methods_with_db_argument: true
        query_parameter_limit: 4
