"""The path of a frame: poller, acquisition, writer (or spool), ingestion with classification."""
