"""Offline OCR. These modules run in the document worker and are imported on first use."""
