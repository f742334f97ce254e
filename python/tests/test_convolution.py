"""The features of a convolutional kernel, against a naive float64 implementation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mercer
from mercer import ConvolutionalFeatureMap


def patches_of(image, size):
    """Each position's patch, line by line."""
    down, across = (side - size + 1 for side in image.shape[:2])
    return np.array(
        [[image[y : y + size, x : x + size].ravel() for x in range(across)] for y in range(down)]
    )


def bells(positions, most):
    cells = min(positions, most)
    places = (np.arange(positions) + 0.5) * cells / positions
    weights = np.exp(-((places - np.arange(cells)[:, None] - 0.5) ** 2))
    return weights / weights.sum(axis=1, keepdims=True)


def naive(model, image, layers):
    image = np.atleast_3d(image).astype(float)
    for at, (Z, (size, pooled, gamma)) in enumerate(zip(model.centers_, layers, strict=True)):
        patches = patches_of(image, size)
        if at == 0 and model.whitening_ is not None:
            patches = patches @ model.whitening_
        norms = np.linalg.norm(patches, axis=2, keepdims=True)
        values, vectors = np.linalg.eigh(np.exp(gamma * (Z @ Z.T - 1)) + 1e-3 * np.eye(len(Z)))
        kernel = np.exp(gamma * (patches @ Z.T / np.maximum(norms, 1e-300) - 1))
        embedded = norms * kernel @ (vectors / np.sqrt(values)) @ vectors.T
        image = np.einsum(
            "ay,bx,yxc->abc", *(bells(side, pooled) for side in norms.shape[:2]), embedded
        )
    return image.ravel()


@pytest.mark.parametrize(("dtype", "tolerance"), [("uint8", 2e-5), ("f4", 2e-5), ("f8", 1e-11)])
@pytest.mark.parametrize(
    ("shape", "layers", "centers"),
    [
        ((13, 9), [(5, 3, 4.0)], [7]),
        ((7, 23, 3), [(4, 6, 2.0)], [37]),
        ((5, 5, 2), [(5, 2, 4.0)], [1]),
        ((3, 71), [(1, 9, 9.0)], [3]),
        ((17, 15, 3), [(3, 7, 4.0), (2, 3, 1.5)], [9, 18]),
    ],
)
def test_features_match_the_definition(shape, layers, centers, dtype, tolerance, rng):
    images = rng.integers(0, 256, (21, *shape)) * (rng.random((21, *shape)) < 0.6)
    images[0], images[1, :, : shape[1] // 2] = 0, 0
    images = images.astype(dtype)
    sizes, pooled, gammas = zip(*layers, strict=True)
    model = ConvolutionalFeatureMap(
        patch_size=sizes, n_centers=centers, pooled_size=pooled, gamma=gammas, random_state=0
    )
    found, wanted = (
        model.fit_transform(images),
        np.array([naive(model, own, layers) for own in images]),
    )
    assert found.dtype == ("f8" if dtype == "f8" else "f4")
    assert (model.whitening_ is None) == (len(shape) == 2)
    assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def test_the_centers_are_the_kinds_of_patch_that_occur(rng):
    kinds = np.eye(4).reshape(4, 2, 2)
    images = kinds[rng.integers(4, size=200)] * rng.uniform(1, 9, (200, 1, 1))
    model = ConvolutionalFeatureMap(patch_size=2, n_centers=8, random_state=0).fit(images)
    assert_allclose(model.centers_[0].max(axis=0), 1)
    features, flat = model.transform(kinds), kinds.reshape(4, 4)
    assert_allclose(features @ features.T, np.exp(4 * (flat @ flat.T - 1)), atol=2e-3)


def test_whitened_patches_lose_their_mean_and_their_correlation(rng):
    images = rng.normal(size=(300, 3, 3, 1)) + 0.7 * rng.normal(size=(300, 3, 3, 3))
    whitening = ConvolutionalFeatureMap(patch_size=3).fit(images).whitening_
    assert_allclose(whitening.sum(axis=0), 0, atol=1e-12)
    before, after = (
        np.corrcoef((images.reshape(300, -1) @ own).T)[0, 1] for own in (np.eye(27), whitening)
    )
    assert before > 0.6 > 0.2 > abs(after)


def test_every_form_of_the_images_gives_the_same_features(rng, tmp_path):
    images = rng.integers(0, 256, (30, 9, 11, 3), np.uint8)
    flat = images.reshape(30, -1)
    model = ConvolutionalFeatureMap(random_state=0).fit(images)
    wanted = model.transform(images)
    model.save(tmp_path / "map.mercer")
    others = [mercer.load(tmp_path / "map.mercer"), pickle.loads(pickle.dumps(model))]
    others.append(ConvolutionalFeatureMap((9, 11, 3), random_state=0, n_jobs=1).fit(flat))
    for other in others:
        for X in (
            list(images),
            flat,
            sparse.csr_array(flat.astype("f4")),
            np.asfortranarray(images),
        ):
            assert_array_equal(other.transform(X), wanted)
    for size in (1e-200, 1e200):
        assert_allclose(model.transform(size * images) / size, wanted, atol=1e-4 * wanted.max())
    assert not ConvolutionalFeatureMap().fit_transform(0 * images).any()


@pytest.mark.parametrize(
    ("parameters", "fitted", "queried", "message"),
    [
        ({}, (9, 8), (8, 9), "must be 9 × 8, but these are 8 × 9"),
        ({}, (9, 8, 3), (72,), r"9 × 8 × 3 has 216 values, but X has shape \(4, 72\)"),
        ({"image_shape": (9, 8)}, (70,), None, r"9 × 8 has 72 values, but X has shape \(4, 70\)"),
        ({}, (4, 8), None, "a patch of 5 × 5 does not fit in an image of 4 × 8"),
        (
            {"pooled_size": [2, 2]},
            (9, 9),
            None,
            "does not fit in the output of layer 1 of 2 × 2 × 64",
        ),
        ({"patch_size": [3, 3], "n_centers": [4]}, (9, 9), None, "must have one length"),
        ({"image_shape": 9}, (9,), None, "image_shape must be"),
        ({"gamma": -1}, (9, 9), None, "gamma must be"),
    ],
)
def test_a_mismatch_gives_both_shapes(parameters, fitted, queried, message):
    with pytest.raises(ValueError, match=message):
        ConvolutionalFeatureMap(**parameters).fit(np.ones((4, *fitted))).transform(
            np.ones((4, *queried))
        )
