"""Training a study's LoRA adapters: `python -m pibench.training`."""
