import sqlalchemy as sa


def test_alerts_need_no_returning_clause_which_sqlite_3_34_lacks(sqlite_harness):
    sqlite_harness.configure(alerts=[{"url": "http://127.0.0.1:9/unused", "min_duration": "1h"}])
    statements, engine = [], sqlite_harness.station.database.engine
    sa.event.listen(engine, "before_cursor_execute", lambda _connection, _cursor, sql, *_: statements.append(sql))
    sqlite_harness.observe(*["fog"] * 3, *["clear"] * 3)
    assert sqlite_harness.query("SELECT state FROM deliveries") == [("skipped",)] * 2
    assert not [sql for sql in statements if "RETURNING" in sql]
