"""Machine-learning detection for Zeek.

A connection passes through the subpackages in this order: ``sensors``, ``features``, ``detectors`` (two of which use
``scoring``), ``incidents``, ``output``. ``pipeline`` joins them, and ``worker`` and ``replay`` drive it.
"""

__version__ = "0.2.0"
