def test_month_counts_an_episode_that_spans_it_but_no_later_one(harness):
    for start, end in ("2025-01-31 23:00", "2025-03-01 01:00"), ("2025-03-31 23:00", "2025-04-02 01:00"):
        harness.run_command("correct", "north", "fog", "--from", start, "--to", end)
    assert [row["fog_days"] for row in harness.export_rows("monthly")] == ["1", "28", "2", "2"]
