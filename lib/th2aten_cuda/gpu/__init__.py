"""The GPU back end: NVRTC, the driver, and what a card would refuse."""
