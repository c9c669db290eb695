"""Page operations and form filling for PDF files. They run in the worker."""
