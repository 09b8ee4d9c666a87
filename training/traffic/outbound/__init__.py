"""Scenes of what a host sends out over minutes or hours: attacks, and the ordinary programs that resemble them.

Each module has ``ATTACKS`` and ``ORDINARY``, by name. A scene draws its parameters from the generator it is given.
"""
