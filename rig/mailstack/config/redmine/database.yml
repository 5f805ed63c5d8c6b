production:
  adapter: sqlite3
  database: $root/redmine/redmine.sqlite3
  timeout: 10000
