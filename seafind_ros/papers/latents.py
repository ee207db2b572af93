"""The camera paper's density of frames: t-SNE to two dimensions, then DBSCAN or a kernel density estimate."""

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity, NearestNeighbors

from seafind_ros.core.arrays import Array

NEIGHBOURS = 4  # twice the dimensions
FOLDS = 20
MIN_FRAMES = NEIGHBOURS + 1


def embedded(latents: Array) -> Array:
    perplexity = min(30, (len(latents) - 1) / 3)
    return np.asarray(TSNE(perplexity=perplexity, random_state=0).fit_transform(latents), float)


def kde_rarity(points: Array) -> Array:
    """Minus the log density of each point, at the bandwidth that cross-validation finds best."""
    widths = {"bandwidth": (points.std() + 1e-6) * np.geomspace(0.02, 1, 12)}
    folds = KFold(min(FOLDS, len(points)), shuffle=True, random_state=0)
    return -GridSearchCV(KernelDensity(), widths, cv=folds).fit(points).best_estimator_.score_samples(points)


def dbscan_noise(points: Array) -> Array:
    """Which points join no cluster. The radius is at the elbow of the sorted distances to the fourth neighbour."""
    distances = np.sort(NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points).kneighbors(points)[0][:, -1])
    distances = distances[len(distances) // 2 :]  # an elbow further down would call most of the dive noise
    chord = np.linspace(distances[0], distances[-1], len(distances))
    elbow = distances[(chord - distances).argmax()]
    return np.asarray(DBSCAN(eps=max(elbow, 1e-9), min_samples=NEIGHBOURS).fit_predict(points) < 0)


def embedding(latents: Array) -> tuple[Array, Array, str]:
    """For the report's chart: each frame's point, its rarity, and the method's name."""
    points = embedded(latents)
    return points, kde_rarity(points), "t-SNE"
