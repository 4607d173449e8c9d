"""SigLIP 2 (Tschannen et al. 2025) gives frames the embeddings that the shipped network learns from."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import SiglipVisionModel

from training.image_ops import ByteImage

TEACHER = "google/siglip2-base-patch16-224"


@torch.no_grad()
def compute_teacher_embeddings(batches: Iterable[ByteImage], device: torch.device) -> NDArray[np.float16]:
    """Return a row for each BGR image of `batches`."""
    model = SiglipVisionModel.from_pretrained(TEACHER).to(device)
    embeddings = []
    for batch in batches:
        rgb = torch.tensor(batch, device=device).flip(-1).permute(0, 3, 1, 2) / 127.5 - 1
        embeddings.append(model(rgb, interpolate_pos_encoding=True).pooler_output.half().cpu().numpy())
    return np.concatenate(embeddings)
