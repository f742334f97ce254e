"""A one-against-one classifier's values, with its classes in another order.

scikit-learn's metrics assume sorted classes. A model from LIBSVM has them as they came in its
training file, and must keep them so, since that order breaks its ties. Each function takes `order`,
the model's own position for each sorted class.
"""

import numpy as np

from ._types import Floats, Indices


def by_pair(values: Floats, order: Indices) -> Floats:
    """Reorder a last axis that runs over the pairs i < j. A pair that is reversed changes sign."""
    pairs = np.triu_indices(len(order), 1)
    position = np.zeros((len(order), len(order)), np.intp)
    position[pairs] = np.arange(values.shape[-1])
    first, second = order[pairs[0]], order[pairs[1]]
    moved: Floats = values[..., (position + position.T)[first, second]] * np.sign(second - first)
    return moved


def support_order(sizes: list[int], order: Indices) -> Indices:
    """The support vectors' positions, class by class."""
    runs = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return np.concatenate([runs[own] for own in order])


def coefficients(values: Floats, sizes: list[int], order: Indices) -> Floats:
    """Reorder a row for each support vector, which has a column for each class but its own."""
    runs, blocks = np.split(values, np.cumsum(sizes)[:-1]), []
    for rank, own in enumerate(order):
        others = np.delete(order, rank)
        turned = (others > own) != (np.arange(len(others)) >= rank)
        blocks.append(runs[own][:, others - (others > own)] * np.where(turned, -1, 1))
    return np.concatenate(blocks)
