"""Is my fine-tune better than its base? An answer that a stranger can check."""
