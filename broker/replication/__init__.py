"""Partitions and their copies: leading, following, the ISR and the high watermark."""
