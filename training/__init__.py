"""Makes zeekml's models. Needs the ``train`` extra."""

import os

# Threads that spin while they wait make training many times slower on a machine that has other work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
