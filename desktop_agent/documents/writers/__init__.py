"""Creation of new documents."""
