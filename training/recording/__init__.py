"""Records ordinary traffic from real programs, between test hosts that reach nothing else."""

from training.recording.recorder import RecordingError, record

__all__ = ["RecordingError", "record"]
