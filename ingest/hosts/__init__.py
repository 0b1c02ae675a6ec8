"""GPUs, inventories and kernel logs."""
