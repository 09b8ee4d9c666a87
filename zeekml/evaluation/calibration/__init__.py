"""``zeekml calibrate``: captures or logs give a sample of cases, to which thresholds are fitted."""
