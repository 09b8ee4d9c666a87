"""Zeek's own logs as a sensor. They hold no packets, so they fill an ``Activity`` and no ``Batch``."""
