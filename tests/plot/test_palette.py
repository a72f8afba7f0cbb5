from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgba_array

from nearkin.plot.palette import COLORS, class_styles

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "full": np.eye(3),
    "protanopia": [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    "deuteranopia": [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    "tritanopia": [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def cielab(colors, vision):
    rgb = to_rgba_array(colors)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = (linear @ np.transpose(vision)).clip(0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS)
def test_colors_differ_from_each_other_and_the_page_for_every_reader(vision):
    seen = cielab([*COLORS, "white"], VISIONS[vision])
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 19


@pytest.mark.parametrize("count", [2, 11, 12, 26, 133, 246, 264])
def test_no_two_classes_look_alike(count):
    assert len(set(class_styles(count))) == count


def test_a_few_classes_differ_in_both_color_and_marker():
    colors, markers, _ = zip(*class_styles(11), strict=True)
    assert len(set(colors)) == len(set(markers)) == 11
