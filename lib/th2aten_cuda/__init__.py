"""The engine: CUDA C on any array, run on a GPU, on the CPU or in a simulator.

It exports nothing, so that a whole program can start without waiting for torch.
"""
