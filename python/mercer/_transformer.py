"""What the transformers share."""

from sklearn.base import TransformerMixin
from sklearn.utils import Tags


class Transformer(TransformerMixin):
    """A transformer whose features have the precision of its rows."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
