# A BuildGrid server for loopback_test.sh, which fills in the port. It keeps its files in the current directory.
server:
  - !channel
    address: "127.0.0.1:PORT"
    insecure-mode: true
connections:
  - !sql-connection &sql
    connection-string: ""  # A temporary SQLite file.
    connection-timeout: 30
storages:
  - !disk-storage &storage
    path: storage
caches:
  - !lru-action-cache &cache
    storage: *storage
    max-cached-refs: 256
schedulers:
  - !sql-scheduler &scheduler
    sql: *sql
    storage: *storage
    action-cache: *cache
    # A test runs only on a worker that has its values of these properties.
    property-set: !dynamic-property-set
      match-property-keys: [driver, gpu]
instances:
  - name: ""
    services:
      - !action-cache
        cache: *cache
      - !execution
        scheduler: *scheduler
      - !cas
        storage: *storage
      - !bytestream
        storage: *storage
thread-pool-size: 50
