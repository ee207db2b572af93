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
    return np.asarray(TSNE(perplexity=min(30, (len(latents) - 1) / 3), random_state=0).fit_transform(latents), float)


def kde_rarity(places: Array) -> Array:
    """Minus the log density of each place, at the bandwidth that cross-validation finds best."""
    widths = {"bandwidth": (places.std() + 1e-6) * np.geomspace(0.02, 1, 12)}
    folds = KFold(min(FOLDS, len(places)), shuffle=True, random_state=0)
    return -GridSearchCV(KernelDensity(), widths, cv=folds).fit(places).best_estimator_.score_samples(places)


def dbscan_noise(places: Array) -> Array:
    """Which places join no cluster. The radius is at the elbow of the sorted distances to the fourth neighbour."""
    reach = np.sort(NearestNeighbors(n_neighbors=NEIGHBOURS).fit(places).kneighbors(places)[0][:, -1])
    reach = reach[len(reach) // 2 :]  # an elbow further down would call most of the dive noise
    elbow = reach[(np.linspace(reach[0], reach[-1], len(reach)) - reach).argmax()]
    return np.asarray(DBSCAN(eps=max(elbow, 1e-9), min_samples=NEIGHBOURS).fit_predict(places) < 0)


def embedding(latents: Array) -> tuple[Array, Array, str]:
    """For the report."""
    places = embedded(latents)
    return places, kde_rarity(places), "t-SNE"
