"""Zeek's logs, written and read without Zeek, and the summary of a scan."""
