import numpy as np
import pytest

from gibbslab.core import PictureAddresses, StoredPatterns
from gibbslab.core.errors import UserInputError


def make_similar_pictures(count=10, pixel_count=1024):
    """Return copies of a picture with 5% of pixels flipped; the last two differ in 12 pixels."""
    rng = np.random.default_rng(0)
    pictures = (rng.random(pixel_count) < 0.5) ^ (rng.random((count, pixel_count)) < 0.05)
    pictures[-1] = pictures[-2] ^ (np.arange(pixel_count) < 12)
    return pictures.astype(np.uint8)


def compute_address_distances(pictures, method):
    addresses = PictureAddresses(pictures, 1000, method)(pictures)
    stored = StoredPatterns(addresses, pictures)
    return np.array([stored.compute_distances(address) for address in addresses])


def test_centred_address_distance_is_proportional_to_angle():
    pictures = make_similar_pictures()
    centred = pictures - pictures.mean(axis=0)
    unit_vectors = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    angles = np.arccos(np.clip(unit_vectors @ unit_vectors.T, -1, 1))
    assert compute_address_distances(pictures, "centred") == pytest.approx(
        1000 * angles / np.pi, abs=55
    )


def test_centring_and_decorrelation_increase_address_distances():
    pairs = np.triu_indices(10, 1)
    plain, centred, decorrelated = (
        compute_address_distances(make_similar_pictures(), method)[pairs]
        for method in ("plain", "centred", "decorrelated")
    )
    assert plain.max() < 130
    assert np.median(centred) > 450
    assert centred.min() < 250
    assert decorrelated.min() > 470


@pytest.mark.parametrize("method", ["centred", "decorrelated"])
def test_identical_pictures_get_balanced_address(method):
    picture = make_similar_pictures()[0]
    encode_address = PictureAddresses([picture, picture], 1000, method)
    assert encode_address(picture).mean() == pytest.approx(0.5, abs=0.06)
    assert (encode_address(1 - picture) != encode_address(picture)).mean() > 0.99


def test_rejects_picture_of_wrong_size():
    with pytest.raises(UserInputError, match="pictures must be a vector of 1,024 bits"):
        PictureAddresses(make_similar_pictures(), 64)(np.zeros(100))
