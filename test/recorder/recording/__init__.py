"""The parts of the recorder that run outside the recorded programs."""
