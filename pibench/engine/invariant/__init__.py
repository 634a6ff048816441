"""transformers' model code over fixed-order kernels: the same bits at any batch size, on any CPU."""
