"""Vintage sparse PCA (Rohe and Zeng): a truncated SVD whose two sides are rotated apart, A ≈ ZBY'."""
