"""Machine-learning detection for Zeek.

A connection passes through the subpackages in this order: ``capture`` and ``sensor`` (or Zeek and
``transport``), ``features``, ``scoring``, ``policy``, ``output``.
"""

__version__ = "0.1.0"
