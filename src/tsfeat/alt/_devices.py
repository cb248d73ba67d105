"""How much work the torch twins take on at a time."""

import torch

_HOST_BYTES = 2**27


def batch_bytes(device: str) -> int:
    """Return the bytes for one batch's intermediates: half of what a card has free."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.startswith("cuda") else _HOST_BYTES
