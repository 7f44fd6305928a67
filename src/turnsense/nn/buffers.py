"""A module whose buffers vary in size."""

from torch import Tensor, nn


class ResizableBufferModule(nn.Module):
    """`load_state_dict` gives each buffer the shape of the stored tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_resize_buffers)  # type: ignore[no-untyped-call]


def _resize_buffers(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, buffer in list(module.named_buffers()):
        setattr(module, name, buffer.new_zeros(state.get(prefix + name, buffer).shape))
