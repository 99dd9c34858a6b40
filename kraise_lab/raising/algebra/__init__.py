"""The tensor IR, and constructors that keep its terms simplified."""
