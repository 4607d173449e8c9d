"""File suffixes of image formats, and directories to ignore when searching for images."""

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif")
UNSUPPORTED_SUFFIXES = (".tif", ".tiff", ".heic", ".heif", ".avif", ".jp2", ".jxl")
UNSUPPORTED_FORMAT_HINT = "TIFF, HEIC, AVIF, JPEG 2000 and JPEG XL are not read; convert them to JPEG or PNG"
# Thumbnail caches and recycle bins of operating systems and network drives.
SYSTEM_DIRECTORIES = frozenset(
    ("__MACOSX", "@eaDir", "@Recycle", "#recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found")
)
