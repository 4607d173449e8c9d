"""The current status of cameras and alert delivery."""
