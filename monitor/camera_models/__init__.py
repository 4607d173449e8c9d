"""Per-camera models: training, promotion, verification and reclassification."""
