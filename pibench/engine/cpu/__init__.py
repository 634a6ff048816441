"""Numba kernels in which every output has one order of summation.

They vectorise across outputs and never across a sum, and use only operations that IEEE 754 defines
exactly. So neither the batch, the threads nor the vector width can change a bit.
"""
