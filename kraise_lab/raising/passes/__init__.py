"""Transformations of the tensor IR, from stores and loads to the form that is emitted."""
