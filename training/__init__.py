"""Makes zeekml's models. Needs the ``train`` extra."""
